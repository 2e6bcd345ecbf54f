// The pipeline of sm_90a: a persistent kernel in which one warp for each channel issues TMA loads,
// and the other warpgroups compute.
#pragma once

#include "../pipeline.hpp"
#include "../platform/cluster.hpp"
#include "../tile/sm90/lowering.hpp"
#include "kernel.hpp"

namespace tilekit::detail::sm90 {

/// A place among a channel's stages, each of which has a `full` and an `empty` mbarrier.
template <int Stages> struct Cursor {
  unsigned slot = 0, lap = 0;

  __device__ __forceinline__ void advance() {
    if (++slot == Stages) slot = 0, lap ^= 1;
  }
};

struct Barriers {
  static constexpr int bytes_per_stage = 16;
  unsigned address;

  __device__ __forceinline__ hopper::Barrier full(unsigned slot) const {
    return {address + bytes_per_stage * slot};
  }
  __device__ __forceinline__ hopper::Barrier empty(unsigned slot) const {
    return {address + bytes_per_stage * slot + 8};
  }
};

/// A channel's end in a consumer. A stage is free once every warp of the cluster has released it.
template <class Channel, int Cluster> class Receiver {
  using Stage = typename Channel::Stage;

 public:
  /// `position` lasts from one tile to the next.
  __device__ __forceinline__ Receiver(int steps, char* memory, Barriers barriers, unsigned position)
      : stages_(reinterpret_cast<Stage*>(memory)),
        own_(barriers),
        told_{Cluster == 1 ? barriers.address
                           : hopper::address_in_block(barriers.address, lane_id() % Cluster)},
        steps_(steps),
        next_{position / 2, position % 2},
        oldest_(next_) {}

  __device__ __forceinline__ int steps() const { return steps_; }

  __device__ __forceinline__ const Stage& wait() {
    const Stage& stage = stages_[next_.slot];
    own_.full(next_.slot).await(next_.lap);
    next_.advance(), ++waits_;
    return stage;
  }

  template <int Later = 0>
  __device__ __forceinline__ void release(InFlight<Later> = {}, bool wanted = true) {
#ifndef TILEKIT_DETAIL_CPU_CHECKED
    // This wait is over at once. It is a loop, above which ptxas cannot move the next one, and so
    // the arithmetic before it stays beside the products.
    if (Later == 0 && wanted) own_.full(oldest_.slot).await(oldest_.lap);
#endif
    hopper::await_product_groups<Later>();
    told_.empty(oldest_.slot).arrive(wanted && lane_id() < Cluster);
    if (wanted) oldest_.advance(), ++releases_;
  }

  /// Takes and frees what the kernel has left, and gives the position.
  __device__ __forceinline__ unsigned close() {
#pragma unroll 1
    while (releases_ < steps_) {
      if (waits_ == releases_) wait();
      release();
    }
    return 2 * next_.slot + next_.lap;
  }

 private:
  Stage* stages_;
  /// Those of this block, and of the one that this lane tells.
  Barriers own_, told_;
  int steps_, waits_ = 0, releases_ = 0;
  Cursor<Channel::stages> next_, oldest_;
};

template <class Functor> struct Specialized {
  using Kernel = typename WithLoop<Functor>::Type;
  using Policy = typename Kernel::Policy;
  using Warps = typename Policy::Warps;
  static constexpr int threads = Warps::threads + 128, min_blocks = 1;

  template <class Args> static __host__ __device__ constexpr Exports exports() {
    constexpr uint32_t bytes = barriers_offset<decltype(Args::functor)>(4);
    static_assert(bytes <= 227 << 10,
                  "the stages, and 4 KiB for each warp's stores, must fit in 227 KiB");
    return {threads,
            bytes,
            cluster,
            Policy::m * cluster,
            Policy::n,
            Policy::Scheduler::tiles_per_unit,
            true,
            box_bytes,
            Policy::box_rows,
            store_box_rows};
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using Own = decltype(Args::functor);
    constexpr int stages = Stages<Own>::stages_before(4);
    if (threadIdx.x < stages) {
      const Barriers all = barriers<Own, 0>();
      all.full(threadIdx.x).open(1), all.empty(threadIdx.x).open(Warps::count * cluster);
      hopper::Barrier::publish();
    }
    __syncwarp();
    cluster_announce(), cluster_await();
    // The shuffle tells the compiler that the value is the same in all lanes.
    const int warp = __shfl_sync(whole_wave, Warps::index(), 0);
    if (warp >= Warps::count) {
      if constexpr (groups > 1) hopper::shrink_registers<groups == 2 ? 40 : 32>();
      if (lane_id() == 0) produce<0>(args, warp - Warps::count);
    } else {
      if constexpr (groups > 1) hopper::grow_registers<groups == 2 ? 232 : 160>();
      consume_all(args);
    }
  }

 private:
  static constexpr int cluster = Policy::cluster, groups = Warps::count / 4;
  static_assert(groups <= 3, "sm_90 has registers for at most 12 warps that compute");
  static_assert(cluster == 1 || cluster == 2 || cluster == 4, "a cluster has 1, 2 or 4 blocks");

  template <class Args> using Stages = Arrangement<ChannelsOf<Kernel, Args>>;

  template <class Args> static __host__ __device__ constexpr int barriers_offset(int channel) {
    return staging_bytes<Warps> + Stages<Args>::bytes_before(4) +
           Stages<Args>::stages_before(channel) * Barriers::bytes_per_stage;
  }

  template <class Args, int Index> static __device__ __forceinline__ char* stages() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    constexpr int offset = staging_bytes<Warps> + Stages<Args>::bytes_before(Index);
    return tilekit_pipeline_memory + offset;
  }

  template <class Args, int Index> static __device__ __forceinline__ Barriers barriers() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    constexpr int offset = barriers_offset<Args>(Index);
    return {hopper::shared_address(tilekit_pipeline_memory) + offset};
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
      const Barriers own = barriers<Own, Index>();
      Cursor<Channel::stages> next;
      each_tile<Policy, cluster>(args.grid, [&](Coord work) __attribute__((always_inline)) {
        const Channel channel = get<Index>(Kernel{}.channels(args.functor, work));
#pragma unroll 1
        for (int step = 0; step < channel.steps; ++step, next.advance()) {
          own.empty(next.slot).await(next.lap ^ 1);
          TmaCopy<Policy::box_rows, cluster> copy{own.full(next.slot)};
          channel.load(copy, slots[next.slot], step);
          copy.full.arrive_expecting(copy.bytes);
        }
      });
      // This block must not end while another may still arrive in it.
#pragma unroll 1
      for (int i = 0; cluster > 1 && i < Channel::stages; ++i, next.advance()) {
        own.empty(next.slot).await(next.lap ^ 1);
      }
    }
  }

  template <class Args> static __device__ __forceinline__ void consume_all(const Args& args) {
    constexpr bool takes_turns = Policy::ping_pong && groups > 1;
    const int group = Warps::index() / 4;
    if (takes_turns && group == groups - 1) Lowering<Sm90>::pass_turn<Warps>();
    unsigned positions[4] = {};
    each_tile<Policy, cluster>(args.grid, [&](Coord work) __attribute__((always_inline)) {
      consume(args.functor, work, Kernel{}.channels(args.functor, work), positions);
    });
    // That leaves no named barrier half full.
    if (takes_turns && group == 0) Lowering<Sm90>::take_turn<Warps>();
    hopper::await_store_groups<0>();
  }

  template <class Args, class Channels, class... Open>
  static __device__ __forceinline__ void consume(const Args& args, Coord work,
                                                 const Channels& channels, unsigned* positions,
                                                 Open&... open) {
    constexpr int index = sizeof...(Open);
    if constexpr (index == Stages<Args>::count) {
      Kernel{}.consume(args, work, open...);
    } else {
      Receiver<ChannelAt<Args, index>, cluster> receiver(get<index>(channels).steps,
                                                         stages<Args, index>(),
                                                         barriers<Args, index>(), positions[index]);
      consume(args, work, channels, positions, open..., receiver);
      positions[index] = receiver.close();
    }
  }
};

}  // namespace tilekit::detail::sm90
