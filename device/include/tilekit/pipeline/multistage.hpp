// The portable pipeline: every thread loads some stages ahead, and computes.
#pragma once

#include "../pipeline.hpp"
#include "../platform/registers.hpp"
#include "kernel.hpp"

namespace tilekit::detail {

/// A channel's end in the consumer. With cp.async all stages but one are on their way; else the
/// next is, in registers. A wait's barrier is what frees the stage before it.
template <class Channel, class Policy> class MultistageReceiver {
  using Warps = typename Policy::Warps;
  using Stage = typename Channel::Stage;
  static constexpr int stages = Channel::stages, threads = Warps::threads;
  static constexpr bool is_async = Warps::Target::has_cp_async;
  static constexpr int ahead = is_async && stages > 1 ? stages - 1 : 1;

 public:
  __device__ __forceinline__ MultistageReceiver(const Channel& channel, char* memory)
      : channel_(channel), stages_(reinterpret_cast<Stage*>(memory)) {
    if (steps() == 0 || !(is_async || Policy::holds_next)) return;
#pragma unroll
    for (int step = 0; step < ahead; ++step) fetch(step, step);
  }

  __device__ __forceinline__ int steps() const { return channel_.steps; }

  __device__ __forceinline__ const Stage& wait(bool wanted = true) {
    if (!wanted) return *stages_;
    release();
    const int step = ++step_;
    slot_ = slot_ == stages - 1 ? 0 : slot_ + 1;
    if (stages == 1 && step > 0) __syncthreads();
    if constexpr (is_async) {
      if (stages == 1 && step > 0) fetch(step, 0);
      // Other channels' groups only make this wait for more.
      await_copy_groups<ahead - 1>();
      if constexpr (stages == 2 || !Policy::scatters) __syncthreads();
      if constexpr (stages == 2) refill();
      // Widening takes longer than the products, so the next copies are on their way first.
      if constexpr (Policy::scatters) {
        Widen<threads, 4> widen;
        channel_.load(widen, stages_[slot_], step);
        __syncthreads();
      }
      owes_refill_ = stages > 2;
    } else {
      if constexpr (!Policy::holds_next) fetch(step, 0);
      HalfCopy<threads, true> write{held_};
      channel_.load(write, stages_[slot_], step);
      __syncthreads();
      if constexpr (Policy::holds_next) fetch(step + 1, 0);
    }
    return stages_[slot_];
  }

  /// With stages to spare, the copies come after the products' loads and do not hold them up.
  template <int Later = 0>
  __device__ __forceinline__ void release(InFlight<Later> = {}, bool = true) {
    if (owes_refill_) refill();
    owes_refill_ = false;
  }

 private:
  __device__ __forceinline__ void refill() {
    fetch(step_ + ahead, slot_ == 0 ? stages - 1 : slot_ - 1);
  }

  __device__ __forceinline__ void fetch(int step, int slot) {
    if constexpr (is_async) {
      AsyncCopy<threads, Policy::scatters> copy{step < steps()};
      channel_.load(copy, stages_[slot], min(step, steps() - 1));
      end_copy_group();
    } else {
      HalfCopy<threads, false> read{held_};
      if (step < steps()) channel_.load(read, stages_[slot], step);
    }
  }

  const Channel& channel_;
  Stage* stages_;
  /// Of the last wait.
  int step_ = -1, slot_ = -1;
  bool owes_refill_ = false;
  /// A panel has at least 256 bytes, and may take a pack from each thread. Unused ones cost
  /// nothing.
  Pack<uint32_t, 4> held_[is_async ? 1 : sizeof(Stage) / (16 * threads) + sizeof(Stage) / 256];
};

template <class Functor> struct Multistage {
  using Kernel = typename WithLoop<Functor>::Type;
  using Policy = typename Kernel::Policy;
  using Warps = typename Policy::Warps;
  static constexpr int threads = Warps::threads, min_blocks = Policy::min_blocks;

  template <class Args> static __host__ __device__ constexpr Exports exports() {
    Exports all{};
    if constexpr (Policy::is_built) {
      using Stages = Arrangement<ChannelsOf<Kernel, decltype(Args::functor)>>;
      constexpr uint32_t bytes = Stages::bytes_before(Stages::count);
      static_assert(bytes <= Warps::Target::pick(0, Policy::large_stages ? 163 : 99, 64) << 10,
                    "the stages must fit every card: 99 KiB from sm_80 on (163 with "
                    "`large_stages`), and else 64 KiB");
      all = Exports::of<Policy>(Stages::deepest());
      all.threads = threads, all.shared_bytes = bytes;
      all.cluster = 1, all.blocks_per_multiprocessor = min_blocks;
    }
    return all;
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    // A kernel may then pass its own arguments to `reloaded`.
    TILEKIT_DETAIL_ASSERT_OFFSET(0, functor, Args);
    if constexpr (Policy::is_built) run(args);
  }

 private:
  template <class Args> static __device__ __forceinline__ void run(const Args& args) {
    const auto visit = [&](Work work) __attribute__((always_inline)) {
      const auto& own = reloaded(args).functor;
      const auto task = task_of<Kernel>(0, own, work);
      consume(own, task, Kernel{}.channels(own, task));
      if constexpr (Warps::Target::has_cp_async) await_copies();
      __syncthreads();
    };
    each_tile<Functor>(args, {Policy::m, Policy::n}, visit);
  }

  template <class Args, class Task, class Channels, class... Open>
  static __device__ __forceinline__ void consume(const Args& args, const Task& task,
                                                 const Channels& channels, Open&... open) {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    using Stages = Arrangement<Channels>;
    constexpr int index = sizeof...(Open);
    if constexpr (index == Stages::count) {
      Kernel{}.consume(args, task, open...);
    } else {
      constexpr int offset = Stages::bytes_before(index);
      auto channel = get<index>(channels);
      MultistageReceiver<decltype(channel), Policy> receiver(channel,
                                                             tilekit_pipeline_memory + offset);
      consume(args, task, channels, open..., receiver);
    }
  }
};

}  // namespace tilekit::detail
