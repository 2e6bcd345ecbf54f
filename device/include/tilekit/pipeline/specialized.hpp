// The pipeline of sm_90a: a persistent kernel in which one warp for each channel issues TMA loads,
// and the other warpgroups compute.
#pragma once

#include "../pipeline.hpp"
#include "../platform/sm90/cluster.hpp"
#include "fitted.hpp"

namespace tilekit::detail::sm90 {

inline constexpr int barrier_bytes = 16;

/// A channel's stages each have a `full` and an `empty` mbarrier. A position counts their uses.
template <int Stages> struct Barriers {
  unsigned address;

  static __device__ __forceinline__ unsigned slot(unsigned position) { return position % Stages; }
  static __device__ __forceinline__ unsigned parity(unsigned position) {
    return position / Stages % 2;
  }

  __device__ __forceinline__ hopper::Barrier full(unsigned position) const {
    return {address + barrier_bytes * slot(position)};
  }
  __device__ __forceinline__ hopper::Barrier empty(unsigned position) const {
    return {address + barrier_bytes * slot(position) + 8};
  }
};

/// A channel's end in a consumer. A stage is free once every warp of the cluster has released it.
template <class Channel, int Cluster> class Receiver {
  using Stage = typename Channel::Stage;
  using Own = Barriers<Channel::stages>;

 public:
  /// `position` lasts from one tile to the next. Nothing ever arrives at `idle`.
  __device__ __forceinline__ Receiver(int steps, char* memory, Own barriers, hopper::Barrier idle,
                                      unsigned position)
      : stages_(reinterpret_cast<Stage*>(memory)),
        own_(barriers),
        told_{Cluster == 1 ? barriers.address
                           : hopper::address_in_block(barriers.address, lane_id() % Cluster)},
        idle_(idle),
        steps_(steps),
        next_(position),
        oldest_(position),
        end_(position + steps) {}

  __device__ __forceinline__ int steps() const { return steps_; }

  /// It has no branch, so that ptxas can start it among the arithmetic before it.
  __device__ __forceinline__ const Stage& wait(bool wanted = true) {
    const Stage& stage = stages_[Own::slot(next_)];
    (wanted ? own_.full(next_) : idle_).await(wanted ? Own::parity(next_) : 1);
    next_ += wanted;
    return stage;
  }

  template <int Later = 0>
  __device__ __forceinline__ void release(InFlight<Later> = {}, bool wanted = true) {
#ifndef TILEKIT_DETAIL_CPU_CHECKED
    // This wait is over at once. It is a loop, above which ptxas cannot move the next one, and so
    // the arithmetic before it stays beside the products.
    if (Later == 0 && wanted) own_.full(oldest_).await(Own::parity(oldest_));
#endif
    if constexpr (Later >= 0) hopper::await_product_groups<Later>();
    told_.empty(oldest_).arrive(wanted && lane_id() < Cluster);
    oldest_ += wanted;
  }

  /// Takes and frees what the kernel has left, and gives the position.
  __device__ __forceinline__ unsigned close() {
#pragma unroll 1
    while (oldest_ < end_) {
      if (next_ == oldest_) wait();
      release();
    }
    return end_ % (2 * Channel::stages);
  }

 private:
  Stage* stages_;
  /// Those of this block, and of the one that this lane tells.
  Own own_, told_;
  hopper::Barrier idle_;
  int steps_;
  unsigned next_, oldest_, end_;
};

/// Calls the kernel's `warm`, if it has one. `int` makes this overload the better.
template <class Kernel, class Args>
__device__ __forceinline__ auto warm(int, const Args& args) -> decltype(some<Kernel>().warm(args)) {
  Kernel{}.warm(args);
}
template <class Kernel, class Args> __device__ __forceinline__ void warm(long, const Args&) {}

template <class Kernel> struct WithChannels {
  using Policy = typename Kernel::Policy;
  using Warps = typename Policy::Warps;
  static constexpr int threads = Warps::threads + 128, min_blocks = 1;

  template <class Args> static __host__ __device__ constexpr Exports exports() {
    if constexpr (Policy::is_built) return built_exports<Args>();
    return {};
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    if constexpr (Policy::is_built) run(args);
  }

 private:
  template <class Args> static __host__ __device__ constexpr Exports built_exports() {
    constexpr uint32_t bytes = barriers_offset<decltype(Args::functor)>(4) + barrier_bytes;
    static_assert(bytes <= 227 << 10,
                  "the stages, and 4 KiB for each warp's stores, must fit in 227 KiB");
    Exports all = Exports::of<Policy>(Stages<decltype(Args::functor)>::deepest());
    all.threads = threads, all.shared_bytes = bytes;
    all.cluster = cluster, all.blocks_per_multiprocessor = 1, all.is_persistent = true;
    all.box_bytes = box_bytes, all.load_box_rows = Policy::box_rows;
    all.store_box_rows = store_box_rows;
    return all;
  }

  template <class Args> static __device__ __forceinline__ void run(const Args& args) {
    using Own = decltype(Args::functor);
    const int warp = uniform(Warps::index());
    if (warp == Warps::count + 3 && lane_id() == 0) warm<Kernel>(0, args.functor);
    // One pair more than the stages have stays idle.
    open_stages(barriers<Own, 0>(), Stages<Own>::stages_before(4) + 1, 1, Warps::count * cluster);
    if (likely(warp >= Warps::count)) {
      become_producer<Warps>();
      if (Policy::scatters || lane_id() == 0) produce<0>(args, warp - Warps::count);
    } else {
      become_consumer<Warps>(2);
      consume_all(args);
    }
  }

  static constexpr int cluster = Policy::cluster, groups = Warps::count / 4;
  static_assert(cluster == 1 || cluster == 2 || cluster == 4, "a cluster has 1, 2 or 4 blocks");
  static_assert(cluster == 1 || !Policy::scatters, "a kernel that scatters has no cluster");

  template <class Args, class Visit>
  static __device__ __forceinline__ void each_tile(const Args& args, const Visit& visit) {
    detail::each_tile<Kernel>(args, {Policy::m, Policy::n, cluster / 2}, visit);
  }

  template <class Args> using Stages = Arrangement<ChannelsOf<Kernel, Args>>;

  template <class Args> static __host__ __device__ constexpr int barriers_offset(int channel) {
    return Staging<Warps>::bytes(2) + Stages<Args>::bytes_before(4) +
           Stages<Args>::stages_before(channel) * barrier_bytes;
  }

  template <class Args, int Index> static __device__ __forceinline__ char* stages() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    constexpr int offset = Staging<Warps>::bytes(2) + Stages<Args>::bytes_before(Index);
    return tilekit_pipeline_memory + offset;
  }

  template <class Args, int Index> static __device__ __forceinline__ unsigned barriers() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    constexpr int offset = barriers_offset<Args>(Index);
    return hopper::shared_address(tilekit_pipeline_memory) + offset;
  }

  template <class Args, int Index>
  using ChannelAt =
      remove_const_t<remove_pointer_t<decltype(&get<Index>(some<ChannelsOf<Kernel, Args>>()))>>;

  template <int Index, class Args>
  static __device__ __forceinline__ void produce(const Args& args, int wanted) {
    using Own = decltype(Args::functor);
    if constexpr (Index < Stages<Own>::count) {
      if (wanted != Index) return produce<Index + 1>(args, wanted);
      using Channel = ChannelAt<Own, Index>;
      auto* const slots = reinterpret_cast<typename Channel::Stage*>(stages<Own, Index>());
      const Barriers<Channel::stages> own{barriers<Own, Index>()};
      unsigned next = 0;
      each_tile(args, [&](Work work) __attribute__((always_inline)) {
        const auto task = task_of<Kernel>(0, args.functor, work);
        const Channel channel = get<Index>(Kernel{}.channels(args.functor, task));
#pragma unroll 1
        for (int step = 0; step < channel.steps; ++step, ++next) {
          if constexpr (Policy::scatters) {
            WarpCopy<Policy::box_rows> copy{
                {own.full(next)}, own.empty(next), own.parity(next) ^ 1};
            copy.fill(channel.load, slots[own.slot(next)], step);
          } else {
            own.empty(next).await(own.parity(next) ^ 1);
            TmaCopy<Policy::box_rows, cluster> copy{own.full(next)};
            channel.load(copy, slots[own.slot(next)], step);
            copy.full.arrive_expecting(copy.bytes);
          }
        }
        next %= 2 * Channel::stages;
      });
      // This block must not end while another may still arrive in it.
#pragma unroll 1
      for (int i = 0; cluster > 1 && i < Channel::stages; ++i, ++next) {
        own.empty(next).await(own.parity(next) ^ 1);
      }
    }
  }

  template <class Args> static __device__ __forceinline__ void consume_all(const Args& args) {
    constexpr bool takes_turns = Policy::ping_pong && groups > 1;
    const int group = Warps::index() / 4;
    if (takes_turns && group == groups - 1) Lowering<Sm90>::pass_turn<Warps>();
    unsigned positions[4] = {};
    each_tile(args, [&](Work work) __attribute__((always_inline)) {
      const auto task = task_of<Kernel>(0, args.functor, work);
      consume(args.functor, task, Kernel{}.channels(args.functor, task), positions);
    });
    // That leaves no named barrier half full.
    if (takes_turns && group == 0) Lowering<Sm90>::take_turn<Warps>();
    Staging<Warps>::close();
  }

  template <class Args, class Task, class Channels, class... Open>
  static __device__ __forceinline__ void consume(const Args& args, const Task& task,
                                                 const Channels& channels, unsigned* positions,
                                                 Open&... open) {
    constexpr int index = sizeof...(Open);
    if constexpr (index == Stages<Args>::count) {
      Kernel{}.consume(args, task, open...);
    } else {
      Receiver<ChannelAt<Args, index>, cluster> receiver(
          get<index>(channels).steps, stages<Args, index>(), {barriers<Args, index>()},
          {barriers<Args, 4>()}, positions[index]);
      consume(args, task, channels, positions, open..., receiver);
      positions[index] = receiver.close();
    }
  }
};

template <class Functor>
struct Specialized : conditional_t<has_operands<Functor>, Fitted<Functor>,
                                   WithChannels<typename WithLoop<Functor>::Type>> {};

}  // namespace tilekit::detail::sm90
