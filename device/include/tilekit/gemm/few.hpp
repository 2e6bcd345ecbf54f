// The GEMM kernel for thin, shallow and small products, on sm_80 and later. It reads operands of
// any strides where they lie. Many of its launches are over in a few trips to memory, so every
// instruction counts.
//
// A team of warps has a tile, and each takes every so manyth step of k straight into its registers.
#pragma once

#include "../direct.hpp"
#include "epilogue.hpp"
#include "partials.hpp"

namespace tilekit::skeletons::gemm {

/// A team's tile, which may lie past the edge. The block's teams lie along y for its rows, and
/// along z for its columns.
template <unsigned Rows> struct FewTask {
  static constexpr int cols = FEW_COLS;
  /// Of each row, that a lane loads in a step. Of a stream of 16-bit floats, it is always two.
  static constexpr int packs = STEP_BYTES / Rows / (4 * max_pack_bytes);

  unsigned batch, team;
  Coord corner;
  Place used;

  template <class Args>
  __device__ __forceinline__ FewTask(const Args& args, unsigned block, unsigned y, unsigned z) {
    const auto fast = Divisor::of(args.blocks[0]), slow = Divisor::of(args.blocks[1]);
    const auto inner = Divisor::of(args.inner);
    const unsigned rest = block / fast, first = block % fast, second = rest % slow;
    batch = rest / slow, team = z * blockDim.y + y;
    corner = {int(batch / inner), int(batch % inner),
              int(((args.runs_down ? first : second) * blockDim.y + y) * Rows),
              int(((args.runs_down ? second : first) * blockDim.z + z) * args.tile_cols)};
    used = {min(int(args.sizes[0]) - corner.row, int(Rows)),
            min(int(args.sizes[1]) - corner.col, int(args.tile_cols))};
  }

  __device__ __forceinline__ bool exists() const { return used.row > 0 && used.col > 0; }

  struct Share {
    int first, end, step;
  };

  /// This warp's values of k, in steps of `depth`.
  template <class Args> static __device__ __forceinline__ Share share(const Args& args, int depth) {
    const int first = blockIdx.y * args.split_len, end = min(first + args.split_len, args.sizes[2]);
    return {first + int(uniform(threadIdx.x / wave_size)) * depth, end,
            int(blockDim.x / wave_size) * depth};
  }
};

/// `multiply(args, task)` of `Factors` gives a warp's sums, with rows and columns interleaved, and
/// `read_ahead(args, task, k, len)` is called by one warp. `c` has four axes.
template <class Functor, unsigned Rows, class Factors> struct FewTiles {
  using Task = FewTask<Rows>;
  static constexpr int cols = Task::cols;

  /// The memory would else be idle during the short kernels between a model's products.
  template <class Args> __device__ __forceinline__ void read_ahead(const Args& args) const {
    if (args.ahead == 0 || threadIdx.x >= wave_size) return;
    const Task task(args, blockIdx.x, threadIdx.y, threadIdx.z);
    const unsigned first = blockIdx.y * args.split_len;
    if (task.exists() && first < args.sizes[2])
      Factors::read_ahead(args, task, first, min(args.split_len, args.sizes[2] - first));
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using O = typename decltype(args.c)::Element;
    // In uniform registers, it leaves the others to the sums.
    const Task task(args, blockIdx.x, uniform(threadIdx.y), uniform(threadIdx.z));
    const auto own = cast<Wide<O>>(Factors::multiply(args, task));
    const bool swaps = Factors::may_swap && Rows < cols && args.swaps;
    const TeamSums<Wide<O>> sums(task.team, swaps);
    // What an epilogue reads is then on its way while the sums are added. Wider sums lack the
    // registers.
    if (Factors::warms && sizeof(O) == 2 && !swaps && threadIdx.x < wave_size &&
        lane_id() < task.used.row && task.exists()) {
      const Coord at = task.corner;
      warm_epilogue<Functor>(0, args.functor, at.col);
      if (gridDim.y == 1 && blockDim.x > 4 * wave_size && !is_identity<Functor>(0, args.functor))
        prefetch(&args.c(unsigned(at.outer), unsigned(at.inner), at.row + lane_id(), at.col));
    }
    swaps ? store_interleaved_transpose(sums.own(), sums.pitch, own)
          : store_interleaved<cols, true>(sums.own(), sums.pitch, own, Rows);
    blockDim.x > wave_size ? __syncthreads() : __syncwarp();
    if (!task.exists()) return;
    const auto [batch, team, corner, used] = task;
    finish(args, sums, batch, swaps ? corner.at(corner.col, corner.row) : corner,
           swaps ? Place{used.col, used.row} : used);
  }

 private:
  /// The sums of each warp of this team, in shared memory.
  template <class Value> struct TeamSums {
    static constexpr int padding = max_pack_bytes / sizeof(Value), room = cols * (Rows + padding);

    int pitch;
    Value* first;

    __device__ __forceinline__ TeamSums(unsigned team, bool swaps)
        : pitch((swaps ? Rows : cols) + padding) {
      extern __shared__ __align__(16) char few_sums[];
      first = reinterpret_cast<Value*>(few_sums) + team * (blockDim.x / wave_size) * room;
    }

    __device__ __forceinline__ Value* own() const { return first + threadIdx.x / wave_size * room; }

    /// Calls `visit(total, row, col)` for this thread's runs of `Len` among the `used` ones.
    template <int Len, class Visit>
    __device__ __forceinline__ void each_run(Place used, const Visit& visit) const {
      const int bits = 32 - __clz((used.col - 1) / Len), step = blockDim.x >> bits;
      const int col = (threadIdx.x & ((1 << bits) - 1)) * Len;
      const int rows = col < used.col ? used.row : 0, end = blockDim.x / wave_size * room;
#pragma unroll 1
      for (int row = threadIdx.x >> bits; row < rows; row += step) {
        const Value* const from = first + row * pitch + col;
        auto total = load_packs<Len>(from);
#pragma unroll 3
        for (int other = room; other < end; other += room) {
          total = map(Sum{}, total, load_packs<Len>(from + other));
        }
        visit(total, row, col);
      }
    }
  };

  /// For so many results from `at` in `c`.
  template <class Args, class Value>
  static __device__ __forceinline__ void finish(const Args& args, const TeamSums<Value>& sums,
                                                unsigned batch, Coord at, Place used) {
    using O = typename decltype(args.c)::Element;
    constexpr int len = max_pack_bytes / sizeof(O);
    const Matrix<O> c{&args.c(unsigned(at.outer), unsigned(at.inner)), args.c.shape(2),
                      args.c.shape(3), args.c.stride(2), args.c.stride(3)};
    if (gridDim.y > 1) {
      const Partials<Value> partials(*args.partials, c.rows, c.cols);
      Value* const to = partials.at(size_t(batch) * gridDim.y + blockIdx.y, at.row, at.col);
      sums.template each_run<max_pack_bytes / sizeof(Value)>(
          used, [&](const auto& total, int row, int col) {
            store_whole(to + row * partials.pitch + col, total);
          });
    } else if (is_identity<Functor>(0, args.functor)) {
      O* const to = &c(at.row, at.col);
      if (args.c_lies_in_packs) {
        sums.template each_run<len>(used, [&](const auto& total, int row, int col) {
          store_whole(to + row * c.row_stride + col, cast<O>(total));
        });
      } else {
        sums.template each_run<1>(used, [&](const auto& total, int row, int col) {
          to[row * c.row_stride + col * c.col_stride] = O(total[0]);
        });
      }
    } else {
      sums.template each_run<len>(used, [&](const auto& total, int row, int col) {
        finish_pack<Functor>(args.functor, total, c, batch, at.row + row, at.col + col);
      });
    }
  }
};

/// `thin` and `wide` have four axes, with k last: they are `a` and `b`, or if it `swaps` the other
/// way round.
struct FloatFactors {
  static constexpr bool may_swap = true, warms = true;

  template <class Args, class Task>
  static __device__ __forceinline__ void read_ahead(const Args& args, const Task& task, unsigned k,
                                                    unsigned len) {
    const auto& wide = args.factors.wide;
    const Coord corner = task.corner;
    // Whole lines, so that the memory is busy with the others while these come from L2.
    const int64_t left = args.ahead - int64_t(lane_id()) * len;
    if (wide.stride(3) == 1 && lane_id() < task.used.col && left > 0)
      prefetch(&wide(corner.outer, corner.inner, corner.col + lane_id(), k),
               min(unsigned(left), len) * sizeof(*wide.data()));
  }

  template <class Args, unsigned Rows>
  static __device__ __forceinline__ auto multiply(const Args& args, const FewTask<Rows>& task) {
    const Coord corner = task.corner;
    using T = typename decltype(args.factors.thin)::Element;
    constexpr int packs = FewTask<Rows>::packs, cols = FewTask<Rows>::cols;
    // Single 16-bit elements take a register each, so they come a pack at a time.
    constexpr int at_once = sizeof(T) == 2 ? 1 : packs;
    // A stream is read in whole cache lines. The tall tile of doubles has no registers for that.
    constexpr bool may_stream = Rows == 16 || sizeof(T) == 2;
    const bool streams = may_stream && args.streams;
    const int depth = DirectOperand<T, Rows, 1>::depth * (streams ? 2 : packs);
    const auto rows_of = [&](const View<T>& view, int first, int rows) {
      const T* const data = &view(unsigned(corner.outer), unsigned(corner.inner)) +
                            int64_t(first) * int(view.stride(2));
      return Matrix<const T>{data, size_t(rows), args.sizes[2], view.stride(2), view.stride(3)};
    };
    const DirectReader<T, Rows, at_once> a(rows_of(args.factors.thin, corner.row, task.used.row));
    const DirectReader<T, cols, at_once> b(rows_of(args.factors.wide, corner.col, task.used.col));
    Accumulator<Rows, cols, EachWarp<Portable>, conditional_t<sizeof(T) == 2, float, double>> sums;
    const auto share = task.share(args, depth);
    const int end = share.end, step = share.step;
    int k = share.first;
    if (!task.exists()) return sums.tile();
    if (a.lies_in_packs() && b.lies_in_packs()) {
      streaming_if(streams, [&](auto... hint) __attribute__((always_inline)) {
        constexpr int deep = sizeof...(hint) > 0 && may_stream ? 2 : packs;
#pragma unroll 1
        for (; k < end; k += step) {
          const auto right = b.template load_packs<deep>(k, hint...);
          mma(sums, a.template load_packs<deep>(k), right);
        }
      });
    }
#pragma unroll 1
    for (; k < end; k += ((k + a.depth) & (depth - 1)) == 0 ? step - depth + a.depth : a.depth) {
      // The wide one is the further away, and so is asked for first.
      const auto right = b.load(k);
      mma(sums, a.load(k), right, end - k);
    }
    return sums.tile();
  }
};

template <class Functor, unsigned Rows> using Few = FewTiles<Functor, Rows, FloatFactors>;

}  // namespace tilekit::skeletons::gemm
