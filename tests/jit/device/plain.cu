// Kernels as people write them for nvcc, with no word of tilekit's.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include <cstdint>

struct Point {
  float x, y;
};

__constant__ float weights[4];
static __device__ unsigned launches = 100;

namespace geometry {

__device__ int largest;

template <class T, int Scale>
__global__ void __launch_bounds__(256) weigh(const Point* __restrict__ points, T* out, int len) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 0) ++launches;
  if (i < len) out[i] = T(Scale * (points[i].x * weights[0] + points[i].y * weights[1]));
}

__global__ void note(int value) { atomicMax(&largest, value); }

}  // namespace geometry

__global__ void twice(int* x) { *x *= 2; }
__global__ void twice(float* x) { *x *= 2; }

// Each round moves every element to the same place in the block before.
__global__ void rotate(uint32_t* x, int rounds) {
  const auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < rounds; ++round) {
    const uint32_t next = x[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    x[grid.thread_rank()] = next;
    grid.sync();
  }
}
