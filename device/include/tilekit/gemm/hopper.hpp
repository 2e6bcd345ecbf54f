// The GEMM kernel for sm_90a. It is persistent and warp-specialized: two threads issue the
// TMA loads, and one or two warpgroups each multiply 64 rows.
//
// The tile's shape is a run-time value, so one kernel serves every problem.
#pragma once

#include "../hopper.hpp"
#include "../scheduler/tile_order.hpp"
#include "epilogue.hpp"
#include "partials.hpp"
#include "store_staging.hpp"

namespace tilekit::detail::gemm {

using namespace tilekit::gemm;

/// The views have two axes for the batch, and `b` comes as columns by k.
template <class Functor, class Args, class T, class O> class HopperBlock {
  static constexpr int depth = STEP, panel_bytes = 64 * 128;
  static_assert(depth * sizeof(T) == 128, "a stage has rows of 128 bytes");
  static_assert(MAX_STAGES <= hopper::Ring::max_stages &&
                FIXED_SHARED_BYTES ==
                    8 * 2 * StoreStaging<O>::box_bytes + hopper::Ring::barrier_bytes);

  struct Tile {
    int outer, inner, row, col, k, steps;
    unsigned batch, layer;
  };

 public:
  __device__ __forceinline__ HopperBlock(const Args& args, char* shared)
      : args_(args),
        shared_(shared),
        stage_bytes_(args.plan.a.bytes + args.plan.b.bytes),
        blocks_(args.plan.a.multicast * args.plan.b.multicast),
        rank_(blockIdx.x & (blocks_ - 1)),
        ring_(staging_tiles() + 8 * 2 * StoreStaging<O>::box_bytes, args.plan.stages, 2,
              args.plan.rows / 16, blocks_) {}

  /// One thread fetches `a` and another `b`. Two blocks that share an operand each fetch half of it
  /// for both.
  __device__ __forceinline__ void produce(bool is_b) {
    const TensorMap<T>& map = is_b ? args_.b : args_.a;
    const auto operand = is_b ? args_.plan.b : args_.plan.a;
    const int skipped = (rank_ & (operand.multicast - 1)) * operand.box_rows;
    const unsigned base =
        hopper::shared_address(shared_) + (is_b ? args_.plan.a.bytes : 0) + skipped * 128;
    const int panels = operand.is_k_major ? 1 : operand.bytes / panel_bytes;
    const int row_step = operand.is_k_major ? 0 : depth;
#pragma unroll 1
    for (unsigned i = in_clusters(blockIdx.x); i < args_.work.count; i += in_clusters(gridDim.x)) {
      const Tile tile = tile_at(i);
      const int first = is_b ? tile.col : tile.row;
      hopper::Corner at{tile.outer * operand.batch_steps[0], tile.inner * operand.batch_steps[1],
                        skipped + (operand.is_k_major ? first : tile.k),
                        operand.is_k_major ? tile.k : first};
#pragma unroll 1
      for (int step = 0; step < tile.steps; ++step, ring_.advance()) {
        const unsigned to = base + ring_.stage() * stage_bytes_;
        const hopper::Barrier done = ring_.reserve(operand.bytes);
        const auto load = [&](int panel) {
          const hopper::Corner from{at.outer, at.inner, at.row, at.col + panel * 64};
          if (operand.multicast == 1)
            return hopper::load_tile(to + panel * panel_bytes, map, from, done);
          hopper::load_tile(to + panel * panel_bytes, map, from, done, 0b11);
        };
        load(0);
#pragma unroll 1
        for (int panel = 1; panel < panels; ++panel) load(panel);
        at.row += row_step, at.col += depth - row_step;
      }
    }
    ring_.drain();
  }

  /// `warp` counts the consumers' warps, each of which has 16 rows.
  __device__ __forceinline__ void consume(int warp) {
    StoreStaging<O> staging(staging_tiles() + warp * 2 * StoreStaging<O>::box_bytes);
    hopper::Accumulators sums = {};
#pragma unroll 1
    for (unsigned i = in_clusters(blockIdx.x); i < args_.work.count; i += in_clusters(gridDim.x)) {
      const Tile tile = tile_at(i);
      warm_epilogue<Functor>(0, args_.functor, tile.col + 8 * lane_id());
      multiply(sums, warp / 4, tile.steps);
      finish(sums, tile, tile.row + 16 * warp, staging);
    }
    staging.close();
  }

 private:
  __device__ __forceinline__ char* staging_tiles() const {
    return shared_ + args_.plan.stages * stage_bytes_;
  }

  __device__ __forceinline__ unsigned in_clusters(unsigned blocks) const {
    return blocks >> blocks_ / 2;
  }

  /// The blocks of a cluster take tiles that share an operand, even if one lies past the edge.
  __device__ __forceinline__ Tile tile_at(unsigned number) const {
    const auto& plan = args_.plan;
    const auto& work = args_.work;
    const TileIndex index = TileOrder{work.down, work.across, work.band}[number];
    Tile tile{};
    tile.layer = index.layer;
    tile.row = (index.row * plan.b.multicast + (rank_ & (plan.b.multicast - 1))) * plan.rows;
    tile.col = (index.col * plan.a.multicast + (rank_ & (plan.a.multicast - 1))) * plan.cols;
    if (index.layer > 0) {
      tile.batch = index.layer / work.splits;
      tile.outer = tile.batch / plan.inner_batches;
      tile.inner = tile.batch - tile.outer * plan.inner_batches;
      tile.k = (index.layer - tile.batch * work.splits) * unsigned(work.split_len);
    }
    tile.steps = (min(unsigned(work.split_len), plan.depth - tile.k) + depth - 1) / depth;
    return tile;
  }

  /// Widths go in steps of 16 if both operands are K-major, and else of 64.
  __device__ __forceinline__ void multiply(hopper::Accumulators& sums, int group, int steps) {
    const bool a = args_.plan.a.is_k_major, b = args_.plan.b.is_k_major;
    if (a && b) return with_width<1, 16, 16, true, true>(sums, group, steps);
    if (a) return with_width<1, 4, 64, true, false>(sums, group, steps);
    if (b) return with_width<1, 4, 64, false, true>(sums, group, steps);
    with_width<1, 4, 64, false, false>(sums, group, steps);
  }

  /// An instruction's width is part of its name, so each has a loop, which this finds by halving.
  template <int Low, int High, int Unit, bool AIsKMajor, bool BIsKMajor>
  __device__ __forceinline__ void with_width(hopper::Accumulators& sums, int group, int steps) {
    constexpr int middle = (Low + High) / 2;
    if constexpr (Low == High) {
      mainloop<Low * Unit, AIsKMajor, BIsKMajor>(sums, group, steps);
    } else if (args_.plan.cols <= middle * Unit) {
      with_width<Low, middle, Unit, AIsKMajor, BIsKMajor>(sums, group, steps);
    } else {
      with_width<middle + 1, High, Unit, AIsKMajor, BIsKMajor>(sums, group, steps);
    }
  }

  template <int Cols, bool AIsKMajor, bool BIsKMajor>
  __device__ __forceinline__ void mainloop(hopper::Accumulators& sums, int group, int steps) {
    const unsigned base = hopper::shared_address(shared_);
    const auto a = hopper::Descriptor::at(base + group * panel_bytes, AIsKMajor);
    const auto b = hopper::Descriptor::at(base + args_.plan.a.bytes, BIsKMajor);
    // The rows of `a` past its end may have no room in a stage.
    const int rows = int(args_.plan.a.bytes / 128) - 64 * group;
    unsigned previous = 0;
    int step = 0;
#pragma unroll 1
    do {
      const unsigned stage = ring_.stage() * stage_bytes_;
      ring_.await();
      hopper::multiply<T, Cols, AIsKMajor, BIsKMajor>(sums, a + stage, b + stage, step > 0, rows);
      // One step stays in flight, so the tensor cores never wait for this thread.
      hopper::await_earlier_products();
      ring_.release(previous, step > 0);
      previous = ring_.stage();
      ring_.advance();
    } while (++step < steps);
    hopper::await_products(sums);
    ring_.release(previous);
  }

  /// 64 columns at a time in a rolled loop, so that the epilogue is compiled once.
  __device__ __forceinline__ void finish(const hopper::Accumulators& sums, const Tile& tile,
                                         int top, StoreStaging<O>& staging) const {
    const auto& view = args_.c;
    const Matrix<O> c{&view(tile.outer, tile.inner), view.shape(2), view.shape(3), view.stride(2),
                      view.stride(3)};
    if (top >= int(c.rows)) return;
    const int end = min(tile.col + int(args_.plan.cols), int(c.cols));
#pragma unroll 1
    for (int turn = 0, left = tile.col; left < end; ++turn, left += 64) {
      Pack<float, 32> values;
#pragma unroll
      for (int i = 0; i < 32; ++i) {
        values[i] = turn < 2 ? (turn == 0 ? sums[i] : sums[32 + i])
                             : (turn == 2 ? sums[64 + i] : sums[96 + i]);
      }
      const int row = top + lane_id() / 4, col = left + lane_id() % 4 * 2;
      if (args_.work.splits == 1) {
        const Piece<O, 2, 8, 2> piece(values, c, tile.batch, row, col, end);
        staging.send(cast<O>(apply_epilogue<Functor>(args_.functor, piece)), c, args_.c_map,
                     {tile.outer, tile.inner, top, left}, end);
        continue;
      }
      const Partials<float> partials(args_.partials, c.rows, c.cols);
      float* const first = partials.at(tile.layer, row, col);
#pragma unroll
      for (int i = 0; i < 32; i += 2) {
        const int below = i / 2 % 2 * 8, after = i / 4 * 8;
        if (row + below >= int(c.rows) || left + after >= end) continue;
        store_pack(first + below * partials.pitch + after,
                   Pack<float, 2>{values[i], values[i + 1]});
      }
    }
  }

  const Args& args_;
  char* shared_;
  unsigned stage_bytes_, blocks_, rank_;
  hopper::Ring ring_;
};

template <class Functor> struct Hopper {
  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.a)::Element;
    using O = typename decltype(args.c)::Element;
    if constexpr (is_float16<T>) {
      extern __shared__ __align__(1024) char hopper_stages[];
      // The shuffle tells the compiler that the value is the same in all lanes.
      const int warp = __shfl_sync(0xffffffffu, threadIdx.x / wave_size, 0);
      if (threadIdx.x == wave_size) hopper::prefetch(args.a), hopper::prefetch(args.b);
      HopperBlock<Functor, Args, T, O> block(args, hopper_stages);
      if (warp < 4) {
        hopper::shrink_registers<40>();
        if (warp < 2 && lane_id() == 0) block.produce(warp == 1);
        if (warp == 2 && lane_id() == 0 && args.c_map) hopper::prefetch(*args.c_map);
      } else {
        hopper::grow_registers<232>();
        if (16 * (warp - 4) < args.plan.rows) block.consume(warp - 4);
      }
    } else {
      __trap();
    }
  }
};

}  // namespace tilekit::detail::gemm
