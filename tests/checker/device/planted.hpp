// Each function has one bug, unless `mended`. A comment marks each line that a report must name.
// The grid is 2 blocks of 64 threads; `x` and `y` have 100 elements, and `scratch` 128.
#include <tilekit/async_copy.hpp>

namespace planted {

constexpr unsigned threads = 64, all = 0xffffffff;
using Args = PlantedArgs;

__device__ inline unsigned index() { return blockIdx.x * threads + threadIdx.x; }

__device__ inline void put(const Args& args, float value) {
  if (index() < args.y.size()) args.y[index()] = value;
}

__device__ void write_past_the_end(const Args& args) {
  if (!args.mended || index() < args.y.size()) args.y[index()] = 1;  // WritePastTheEnd
}

__device__ void read_past_the_end(const Args& args) {
  if (index() + args.mended < args.x.size()) put(args, args.x[index() + 1]);  // ReadPastTheEnd
}

__device__ void read_before_the_start(const Args& args) {
  const int i = int(index()) - 1;
  if (i < 99 && (!args.mended || i >= 0)) put(args, args.x.data()[i]);  // ReadBeforeTheStart
}

__device__ void raw_pointer_overrun(const Args& args) {
  float* const end = args.y.data() + args.y.size() + !args.mended;
  for (float* p = args.y.data() + index(); p < end; p += 128) *p = 1;  // RawPointerOverrun
}

__device__ void memcpy_overrun(const Args& args) {
  const size_t bytes = (args.mended ? 99 : 100) * sizeof(float);
  if (index() == 0) memcpy(args.y.data() + 1, args.x.data(), bytes);  // MemcpyOverrun
}

__device__ void memset_overrun(const Args& args) {
  const size_t element = args.mended ? sizeof(float) : sizeof(float*);
  if (index() == 0) memset(args.y.data(), 0, args.y.size() * element);  // MemsetOverrun
}

__device__ void shared_index(const Args& args) {
  __shared__ float tile[threads];
  tile[threadIdx.x + !args.mended] = 1;  // SharedIndex
  __syncthreads();
  put(args, tile[1]);
}

__device__ void shared_pointer(const Args& args) {
  __shared__ float tile[threads];
  tile[threadIdx.x] = 1;
  __syncthreads();
  const float* const second_half = tile + threads / 2;
  put(args, second_half[args.mended ? threadIdx.x / 2 : threadIdx.x]);  // SharedPointer
}

__device__ void dynamic_shared_overrun(const Args& args) {
  extern __shared__ float dynamic[];
  dynamic[threadIdx.x * (args.mended ? 1 : 64)] = 1;  // DynamicSharedOverrun
  __syncthreads();
  put(args, dynamic[0]);
}

__device__ void write_to_an_input(const Args& args) {
  float* const to = args.mended ? args.y.data() : const_cast<float*>(args.x.data());
  if (index() == 7) to[7] = 0;  // WriteToAnInput
}

__device__ void misaligned_load(const Args& args) {
  const float* const from = args.x.data() + (args.mended ? 4 : 1);
  const float4 four = *reinterpret_cast<const float4*>(from);  // MisalignedLoad
  put(args, four.x + four.y + four.z + four.w);
}

__device__ void misaligned_store(const Args& args) {
  float* const to = args.y.data() + (args.mended ? 2 : 3);
  if (index() == 0) *reinterpret_cast<float2*>(to) = make_float2(1, 2);  // MisalignedStore
}

__device__ void missing_barrier(const Args& args) {
  __shared__ float tile[threads];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x;  // MissingBarrier
  if (args.mended) __syncthreads();
  put(args, tile[threads - 1 - threadIdx.x]);  // MissingBarrier
}

__device__ void tile_reused_too_soon(const Args& args) {
  __shared__ float tile[threads];
  float sum = 0;
  for (int step = 0; step < 2; ++step) {
    tile[threadIdx.x] = step;  // TileReusedTooSoon
    __syncthreads();
    sum += tile[threads - 1 - threadIdx.x];  // TileReusedTooSoon
    if (args.mended) __syncthreads();
  }
  put(args, sum);
}

__device__ void shared_lost_update(const Args& args) {
  __shared__ unsigned count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (args.mended) atomicAdd(&count, 1);
  if (!args.mended) count += 1;  // SharedLostUpdate
  __syncthreads();
  put(args, count);
}

__device__ void assumes_lockstep(const Args& args) {
  __shared__ float tile[threads];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x;  // AssumesLockstep
  if (args.mended) __syncwarp();
  put(args, tile[threadIdx.x ^ 1]);  // AssumesLockstep
}

__device__ void global_race_in_a_block(const Args& args) {
  if (blockIdx.x != 0) return;
  args.y[threadIdx.x] = 1;  // GlobalRaceInABlock
  if (args.mended) __syncthreads();
  args.scratch[threadIdx.x] = args.y[threads - 1 - threadIdx.x];  // GlobalRaceInABlock
}

__device__ void race_between_blocks(const Args& args) {
  if (threadIdx.x != 0) return;
  if (args.mended) atomicAdd(&args.y[0], 1.0f);
  if (!args.mended) args.y[0] += 1;  // RaceBetweenBlocks
}

__device__ void flag_without_a_fence(const Args& args) {
  if (threadIdx.x != 0) return;
  unsigned* const flag = reinterpret_cast<unsigned*>(args.y.data());
  if (blockIdx.x == 0) {
    args.y[1] = 5;  // FlagWithoutAFence
    if (args.mended) __threadfence();
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) __nanosleep(20);
    __threadfence();
    args.y[2] = args.y[1];  // FlagWithoutAFence
  }
}

__device__ void unwritten_shared(const Args& args) {
  __shared__ float tile[threads];
  if (args.mended || index() < args.x.size()) tile[threadIdx.x] = 1;
  __syncthreads();
  put(args, tile[threads - 1 - threadIdx.x]);  // UnwrittenShared
}

__device__ void bins_not_cleared(const Args& args) {
  extern __shared__ unsigned bins[];
  if (args.mended) bins[threadIdx.x] = 0;
  __syncthreads();
  put(args, atomicAdd(&bins[threadIdx.x % 4], 1));  // BinsNotCleared
}

__device__ void unwritten_scratch(const Args& args) {
  if (args.mended || threadIdx.x % 2 == 0) args.scratch[index()] = 1;
  __syncthreads();
  put(args, args.scratch[index() ^ 1]);  // UnwrittenScratch
}

__device__ void different_barriers(const Args& args) {
  if (args.mended || threadIdx.x < 16) {
    __syncthreads();  // DifferentBarriers
    put(args, 1);
  } else {
    put(args, 2);
    __syncthreads();  // DifferentBarriers
  }
}

__device__ void shuffle_in_a_branch(const Args& args) {
  float value = threadIdx.x;
  if (args.mended || threadIdx.x < 16) value = __shfl_sync(all, value, 0);  // ShuffleInABranch
  __syncthreads();
  put(args, value);
}

__device__ void shuffle_after_a_return(const Args& args) {
  if (!args.mended && index() >= args.y.size()) return;
  put(args, __shfl_xor_sync(all, float(threadIdx.x), 16));  // ShuffleAfterAReturn
}

__device__ void lane_outside_its_mask(const Args& args) {
  put(args, __shfl_sync(args.mended ? all : 0xffff, 1.0f, 0));  // LaneOutsideItsMask
}

__device__ void assumes_32_lanes(const Args& args) {
  __shared__ float sums[threads / 32];
  float sum = 1;
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor_sync(all, sum, step);
  if (threadIdx.x % warpSize == 0) sums[threadIdx.x / warpSize] = sum;
  __syncthreads();
  const unsigned waves = threads / (args.mended ? warpSize : 32);
  sum = 0;
  for (unsigned wave = 0; wave < waves; ++wave) sum += sums[wave];  // Assumes32Lanes
  put(args, sum);
}

__device__ void volatile_lockstep(const Args& args) {
  __shared__ float tile[2 * threads];
  volatile float* const own = tile + threadIdx.x;
  own[0] = own[threads] = 1;
  __syncthreads();
  float sum = 1;
  for (int step = 16; step > 0 && threadIdx.x < warpSize; step /= 2) {
    sum += own[step];  // VolatileLockstep VolatileLockstepWithFences
    if (args.mended) __syncwarp();
    own[0] = sum;  // VolatileLockstep VolatileLockstepWithFences
    if (args.bug == Bug::VolatileLockstepWithFences) __threadfence_block();
    if (args.mended) __syncwarp();
  }
  put(args, sum);
}

__device__ void volatile_across_waves(const Args& args) {
  __shared__ volatile float tile[threads];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x;  // VolatileAcrossWaves
  if (args.mended) __syncthreads();
  put(args, tile[threadIdx.x ^ 32]);  // VolatileAcrossWaves
}

__device__ void volatile_in_a_counted_loop(const Args& args) {
  __shared__ volatile float factor;
  if (threadIdx.x == 0) factor = 1;
  __syncthreads();
  if (threadIdx.x == 63) factor = 2;  // VolatileInACountedLoop
  if (args.mended) __syncthreads();
  float sum = 0;
  for (size_t i = 0; i < args.x.size(); ++i) sum += factor * i;  // VolatileInACountedLoop
  put(args, sum);
}

__device__ void absent_lanes_cancel(const Args& args) {
  if (threadIdx.x >= 16) return;
  const int flip = args.mended ? 8 : 16, self = threadIdx.x;
  const auto other = [=](int x) { return __shfl_xor_sync(0xffff, x, flip); };  // AbsentLanesCancel
  put(args, other(self) - other(2 * self));
}

__device__ void shuffle_from_an_absent_lane(const Args& args) {
  if (threadIdx.x >= 16) return;
  const int dropped = __shfl_down_sync(0xffff, 1, 8);
  const int kept = __shfl_sync(0xffff, 5, args.mended ? 2 : 20);  // ShuffleFromAnAbsentLane
  put(args, kept + (threadIdx.x < 8 ? dropped : 0));
}

__device__ void maximum_with_an_absent_lane(const Args& args) {
  if (threadIdx.x >= 12) return;
  const float other = __shfl_down_sync(0xfff, 1.0f, 8);  // MaximumWithAnAbsentLane
  put(args, args.mended && threadIdx.x >= 4 ? 2 : fmaxf(2, other));
}

__device__ void copies(const Args& args) {
  __shared__ uint4 tiles[2][16];
  const auto has = [&](Bug bug) { return !args.mended && args.bug == bug; };
  const bool copies = threadIdx.x < 16;
  const auto start = [&](int step) {
    if (copies)
      tilekit::copy_async(&tiles[step % 2][threadIdx.x], &args.x[4 * threadIdx.x]);  // Copies
    if (!has(Bug::CopyNotCommitted)) tilekit::end_copy_group();
  };
  unsigned sum = 0;
  start(0);
  for (int step = 0; step < 3; ++step) {
    start(step + 1);
    has(Bug::CopyWaitsForTooFew) ? tilekit::await_copy_groups<2>()
                                 : tilekit::await_copy_groups<1>();
    if (!has(Bug::CopyWithoutABarrier)) __syncthreads();
    sum += tiles[step % 2][15 - threadIdx.x % 16].y;  // Copies
    if (!has(Bug::CopyOverAStageInUse)) __syncthreads();
  }
  tilekit::await_copies();
  put(args, sum);
}

}  // namespace planted

struct Planted {
  __device__ void operator()(const PlantedArgs& args) const {
    using namespace planted;
    switch (args.bug) {
      case Bug::WritePastTheEnd:
        return write_past_the_end(args);
      case Bug::ReadPastTheEnd:
        return read_past_the_end(args);
      case Bug::ReadBeforeTheStart:
        return read_before_the_start(args);
      case Bug::RawPointerOverrun:
        return raw_pointer_overrun(args);
      case Bug::MemcpyOverrun:
        return memcpy_overrun(args);
      case Bug::MemsetOverrun:
        return memset_overrun(args);
      case Bug::SharedIndex:
        return shared_index(args);
      case Bug::SharedPointer:
        return shared_pointer(args);
      case Bug::DynamicSharedOverrun:
        return dynamic_shared_overrun(args);
      case Bug::WriteToAnInput:
        return write_to_an_input(args);
      case Bug::MisalignedLoad:
        return misaligned_load(args);
      case Bug::MisalignedStore:
        return misaligned_store(args);
      case Bug::MissingBarrier:
        return missing_barrier(args);
      case Bug::TileReusedTooSoon:
        return tile_reused_too_soon(args);
      case Bug::SharedLostUpdate:
        return shared_lost_update(args);
      case Bug::AssumesLockstep:
        return assumes_lockstep(args);
      case Bug::GlobalRaceInABlock:
        return global_race_in_a_block(args);
      case Bug::RaceBetweenBlocks:
        return race_between_blocks(args);
      case Bug::FlagWithoutAFence:
        return flag_without_a_fence(args);
      case Bug::UnwrittenShared:
        return unwritten_shared(args);
      case Bug::BinsNotCleared:
        return bins_not_cleared(args);
      case Bug::UnwrittenScratch:
        return unwritten_scratch(args);
      case Bug::DifferentBarriers:
        return different_barriers(args);
      case Bug::ShuffleInABranch:
        return shuffle_in_a_branch(args);
      case Bug::ShuffleAfterAReturn:
        return shuffle_after_a_return(args);
      case Bug::LaneOutsideItsMask:
        return lane_outside_its_mask(args);
      case Bug::Assumes32Lanes:
        return assumes_32_lanes(args);
      case Bug::VolatileLockstep:
      case Bug::VolatileLockstepWithFences:
        return volatile_lockstep(args);
      case Bug::VolatileAcrossWaves:
        return volatile_across_waves(args);
      case Bug::VolatileInACountedLoop:
        return volatile_in_a_counted_loop(args);
      case Bug::AbsentLanesCancel:
        return absent_lanes_cancel(args);
      case Bug::ShuffleFromAnAbsentLane:
        return shuffle_from_an_absent_lane(args);
      case Bug::MaximumWithAnAbsentLane:
        return maximum_with_an_absent_lane(args);
      case Bug::CopyNotCommitted:
      case Bug::CopyWaitsForTooFew:
      case Bug::CopyWithoutABarrier:
      case Bug::CopyOverAStageInUse:
        return copies(args);
    }
  }
};
