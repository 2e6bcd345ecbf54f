// A warp-specialized GEMM with one bug at a time. Comments label the lines that reports must name.
//
// Two blocks of a cluster each take 128 rows of `a` and share `b`. The first consumer warpgroup has
// A in shared memory, and the second in registers.
#include <tilekit/hopper.hpp>

namespace pipeline {

using namespace tilekit;
using hopper::Barrier;
using hopper::shared_address;

constexpr int stages = 2, steps = 5, cols = 64, depth = 64;

struct Shared {
  struct {
    bf16 a[128][depth], b[cols][depth];
  } stage[stages];
  float out[2][64][cols];
  uint64_t full[stages], empty[stages];
};

template <bool IsPlanted> struct Block {
  const PipelineArgs& args;
  Shared& shared;
  const unsigned rank = blockIdx.x % 2;

  __device__ __forceinline__ bool has(PipelineBug bug) const {
    return IsPlanted && args.bug == bug;
  }
  __device__ __forceinline__ Barrier full(int step) const {
    return {shared_address(&shared.full[step % stages])};
  }
  __device__ __forceinline__ Barrier empty(int step) const {
    return {shared_address(&shared.empty[step % stages])};
  }

  __device__ __forceinline__ void open() const {
    using Bug = PipelineBug;
    const int warps = has(Bug::ReleaseInOneBlock) ? 8 : 16 + has(Bug::TooManyArrivals);
    if (threadIdx.x < stages) {
      full(threadIdx.x).open(1);
      empty(threadIdx.x).open(warps);  // TooManyArrivals
      Barrier::publish();
    }
    has(Bug::NoClusterBarrier) ? __syncthreads() : hopper::sync_cluster();
  }

  __device__ __forceinline__ void produce() const {
    using Bug = PipelineBug;
    const int bytes = sizeof(shared.stage[0]) +
                      16 * (has(Bug::TooManyBytes) - has(Bug::TooFewBytes)) -
                      has(Bug::PeersHalfForgotten) * sizeof(shared.stage[0].b) / 2;
    for (int step = 0; step < steps; ++step) {
      auto& stage = shared.stage[step % stages];
      const int parity = step / stages % 2 ^ !has(Bug::ProducerStartsInTheWrongPhase);
      if (!has(Bug::RefillWithoutWaiting)) {
        empty(step).await(parity);  // ProducerStartsInTheWrongPhase TooManyArrivals
      } else if (step >= stages) {
        full(step).await(parity);
      }
      const Barrier told = has(Bug::ExpectsInThePeer) ? full(step).in_block(rank ^ 1) : full(step);
      told.arrive_expecting(bytes);  // TooFewBytes TooManyBytes
      const unsigned a = shared_address(stage.a) + 64 * has(Bug::MisalignedTile);
      const hopper::Corner at{0, 0, int(128 * blockIdx.x), depth * step};
      hopper::load_tile(a, args.a, at, full(step));  // LoadA
      const hopper::Corner half{0, 0, int(32 * rank), depth * step};
      const unsigned b = shared_address(stage.b[32 * rank]);
      hopper::load_tile(b, args.b, half, full(step), 0b11);  // LoadB
    }
    if (has(Bug::ExitWithoutDraining)) return;
    for (int step = steps; step < steps + stages; ++step) empty(step).await(step / stages % 2 ^ 1);
  }

  __device__ __forceinline__ void wait(int step) const {
    const bool lags = has(PipelineBug::ConsumerKeepsItsPhase) && threadIdx.x >= 256;
    const int parity = lags ? 0 : step / stages % 2;
    full(step).await(parity);  // Wait
  }

  __device__ __forceinline__ void release(int step) const {
    const bool is_local = has(PipelineBug::ReleaseInOneBlock);
    const Barrier there = empty(step).in_block(is_local ? rank : lane_id() % 2);
    there.arrive(lane_id() < 2 - is_local);  // ExitWithoutDraining
  }

  __device__ __forceinline__ void multiply_from_shared(float (&results)[cols / 2]) const {
    using Bug = PipelineBug;
    hopper::Accumulators sums = {};
    for (int step = 0; step < steps; ++step) {
      auto& stage = shared.stage[step % stages];
      const bool skips =
          has(Bug::WgmmaBeforeTheWait) || (has(Bug::OneWarpSkipsTheWait) && threadIdx.x / 32 == 6);
      if (!skips || step != 1) wait(step);
      if (has(Bug::NoProxyFenceBeforeWgmma) || has(Bug::FenceOnlyInOneThread)) {
        stage.a[threadIdx.x / 2 % 64][threadIdx.x % 2] = bf16(0);  // StageWrite
        if (has(Bug::FenceOnlyInOneThread) && lane_id() == 0) hopper::publish_writes();
        hopper::sync_named<128>(1);
      }
      const auto a = hopper::Descriptor::at(shared_address(stage.a), true);
      const auto b = hopper::Descriptor::at(shared_address(stage.b), true);
      if (has(Bug::HalfAWarpgroup) && threadIdx.x % 128 >= 64) continue;
      hopper::multiply<bf16, cols, true, true>(sums, a, b, true);  // SharedProduct
      if (has(Bug::ReleaseBeforeWgmmaEnds)) release(step);
      if (has(Bug::AccumulatorsRead)) results[0] = sums[3];  // AccumulatorsRead
      if (has(Bug::AccumulatorsWritten)) sums[5] = 0;        // AccumulatorsWritten
      if (has(Bug::WaitLeavesOneInFlight) && step == steps - 1) {
        hopper::await_earlier_products();
        break;
      }
      hopper::await_products(sums);
      if (!has(Bug::ReleaseBeforeWgmmaEnds)) release(step);
    }
#pragma unroll
    for (int i = 0; i < cols / 2; ++i) results[i] += sums[i];  // WaitLeavesOneInFlight
  }

  __device__ __forceinline__ void multiply_from_registers(float (&sums)[cols / 2]) const {
    using Bug = PipelineBug;
    const int row = 64 + threadIdx.x % 128 / 32 * 16 + lane_id() % 16;
    for (int step = 0; step < steps; ++step) {
      auto& stage = shared.stage[step % stages];
      if (!has(Bug::LoadBeforeTheWait) || step != 1) wait(step);
      uint32_t a[depth / 4];
#pragma unroll
      for (int i = 0; i < depth / 16; ++i) {
        const bf16* const pack = stage.a[row] + 8 * ((2 * i + lane_id() / 16) ^ row % 8);
        const uint4 words = load_matrices(pack);  // LoadBeforeTheWait
        a[4 * i] = words.x, a[4 * i + 1] = words.y, a[4 * i + 2] = words.z, a[4 * i + 3] = words.w;
      }
      const auto b = hopper::Descriptor::at(shared_address(stage.b), true);
      hopper::pin(sums);
      if (!has(Bug::NoWgmmaFence)) hopper::begin_products();
#pragma unroll
      for (int i = 0; i < depth / 16; ++i) {
        hopper::multiply_held<bf16, true, true>(sums, a + 4 * i, b + 32 * i);  // HeldProduct
      }
      if (!has(Bug::NoCommit)) hopper::end_products();
      if (has(Bug::OperandOverwritten)) a[6] = 0;  // OperandOverwritten
      hopper::await_products(sums);
      release(step);
      if (has(Bug::ReadAfterTheRelease) && threadIdx.x == 300) {
        sums[0] += stage.b[9][9];  // ReadAfterTheRelease
      }
    }
  }

  __device__ __forceinline__ void store(int group, const float (&sums)[cols / 2]) const {
    using Bug = PipelineBug;
    const int thread = threadIdx.x % 128;
#pragma unroll
    for (int i = 0; i < cols / 2; ++i) {
      const int row = thread / 32 * 16 + lane_id() / 4 + i / 2 % 2 * 8;
      float* const line = shared.out[group][row];
      if (has(Bug::StagingPartlyWritten) && row == 9) continue;
      line[i / 4 * 8 + thread % 4 * 2 + i % 2] = sums[i];  // StagingWrite
    }
    if (!has(Bug::NoProxyFenceBeforeStore)) hopper::publish_writes();
    if (has(Bug::NamedBarrierTooLarge)) hopper::sync_named<160>(1 + group);  // NamedBarrierTooLarge
    if (!has(Bug::StoreBeforeTheBarrier)) hopper::sync_named<128>(1 + group);
    if (thread != 127) return;
    const hopper::Corner at{0, 0, int(128 * blockIdx.x + 64 * group), 0};
    hopper::store_tile(args.c, at, shared_address(shared.out[group]));  // Store
    hopper::end_store_group();
    if (has(Bug::StagingReused)) shared.out[group][5][5] = 0;  // StagingReused
    if (!has(Bug::ExitDuringAStore)) hopper::await_store_groups<0>();
  }

  __device__ __forceinline__ void run() const {
    open();
    const int group = __shfl_sync(0xffffffff, threadIdx.x / 128, 0) - 1;
    if (group < 0) {
      const bool skips = has(PipelineBug::OneThreadShrinks) && threadIdx.x > 0;
      if (!skips) hopper::shrink_registers<40>();  // OneThreadShrinks
      if (threadIdx.x == 0) produce();
    } else {
      if (has(PipelineBug::TooManyRegisters)) {
        hopper::grow_registers<248>();  // TooManyRegisters
      } else {
        hopper::grow_registers<232>();
      }
      float sums[cols / 2] = {};
      group == 0 ? multiply_from_shared(sums) : multiply_from_registers(sums);
      store(group, sums);
    }
  }
};

}  // namespace pipeline

template <bool IsPlanted> struct PipelineOf {
  __device__ __forceinline__ void operator()(const PipelineArgs& args) const {
    extern __shared__ __align__(1024) char memory[];
    pipeline::Block<IsPlanted>{args, *reinterpret_cast<pipeline::Shared*>(memory)}.run();
  }
};

using PlantedPipeline = PipelineOf<true>;
using SoundPipeline = PipelineOf<false>;
