// Indices, shared memory, barriers and fences.
#pragma once

#include "report.hpp"

__device__ inline void indices(Thread& thread) {
  REPORT(threadIdx.x), REPORT(threadIdx.y), REPORT(threadIdx.z);
  REPORT(blockIdx.x), REPORT(blockIdx.y), REPORT(blockIdx.z);
  REPORT(blockDim.x), REPORT(blockDim.y), REPORT(blockDim.z);
  REPORT(gridDim.x), REPORT(gridDim.y), REPORT(gridDim.z);
  const uint3 index = threadIdx;
  const dim3 extent = gridDim;
  REPORT(index.z), REPORT(extent.y);
  REPORT(int(warpSize)), REPORT(int(tilekit::wave_size)), REPORT(tilekit::lane_id());
  REPORT(sizeof(tilekit::LaneMask));
  // Waves are cut from the block in row-major order, whatever its shape.
  REPORT(__shfl_sync(whole_wave, thread.in_block, 0));
}

__device__ __forceinline__ int read_under_another_name(int place) {
  extern __shared__ int another_name[];
  return another_name[place];
}

__device__ inline void shared_memory(Thread& thread) {
  __shared__ int fixed[256];
  __shared__ f16 halves[256];
  __shared__ __align__(16) float quad[4];
  extern __shared__ int dynamic[];
  const int self = thread.in_block, mirror = blockDim.x - 1 - self;
  fixed[self] = thread.id;
  halves[self] = f16(self);
  dynamic[self] = -thread.id;
  if (self < 4) quad[self] = float(thread.block + self);
  __syncthreads();
  const float4 loaded = *reinterpret_cast<const float4*>(quad);
  REPORT(fixed[mirror]), REPORT(halves[mirror]), REPORT(dynamic[mirror]), REPORT(loaded.w);
  REPORT(read_under_another_name(mirror));
}

__device__ inline void barriers(Thread& thread) {
  __shared__ int ring[256];
  const int self = thread.in_block;
  int rotated = thread.id;
  for (int step = 0; step < 5; ++step) {
    ring[self] = rotated;
    __syncthreads();
    rotated = ring[(self + 33) % blockDim.x];
    __syncthreads();
  }
  REPORT(rotated);
  REPORT(__syncthreads_count(self % 3 == 0)), REPORT(__syncthreads_count(self));
  REPORT(__syncthreads_and(self != 70) != 0), REPORT(__syncthreads_and(self + 1) != 0);
  REPORT(__syncthreads_or(self == 70) != 0), REPORT(__syncthreads_or(self < 0) != 0);

  ring[self] = thread.id;
  __syncwarp();
  REPORT(ring[self ^ (warpSize - 1)]);
  __syncwarp(whole_wave);
  ring[self] = 0;
}

// Each block adds to a total that the block before it has published with a fence and a flag.
__device__ inline void fences(Thread& thread) {
  __shared__ uint64_t total;
  if (thread.in_block == 0) {
    uint64_t* const flag = &thread.args.cells[2 * thread.block];
    volatile uint64_t* const published = flag + 1;
    total = thread.input();
    if (thread.block != 0) {
      while (atomicAdd(flag - 2, uint64_t(0)) == 0) __nanosleep(20);
      __threadfence();
      total += published[-2];
    }
    *published = total;
    __threadfence();
    atomicExch(flag, uint64_t(1));
    __threadfence_block();
  }
  __syncthreads();
  REPORT(total);
}
