// The portable pipeline: a block's product of two strips, in steps through shared memory.
#pragma once

#include "../mma.hpp"
#include "../platform/async_copy.hpp"
#include "../tile/matrix.hpp"

namespace tilekit::gemm {

/// A block's tile of the output, and how its waves share it.
template <int Rows, int Cols, int WavesDown = 2, int WavesAcross = 2> struct BlockShape {
  static constexpr int rows = Rows, cols = Cols, waves_across = WavesAcross;
  static constexpr int wave_rows = Rows / WavesDown, wave_cols = Cols / WavesAcross;
  static constexpr int waves = WavesDown * WavesAcross, threads = waves * wave_size;
};

/// One tile of `a · bᵀ`, in the registers of a block that is a line of `Shape::threads`. Every
/// thread makes each call.
template <class T, class Shape, class Layout = NativeLayout<T>> class BlockProduct {
  using Unit = Mma<T, Layout>;
  using Stored = typename Unit::Stored;

  static constexpr int pack_len = max_pack_bytes / sizeof(T);
  /// The values of k in a step.
  static constexpr int depth = 64 / sizeof(Stored);
  /// The cards with this layout copy to shared memory without registers, and so can run ahead.
  static constexpr bool is_async = detail::is_same<Layout, layouts::MmaSync>;
  static constexpr int stage_count = is_async ? 3 : 2;
  static constexpr int down = Shape::wave_rows / Unit::rows, across = Shape::wave_cols / Unit::cols;

  /// One step of one operand. Neither the copy into it nor the loads from it meet in a bank.
  template <int Rows> struct alignas(16) Slab {
    Stored elements[Rows * depth + (Unit::is_plain ? 32 : 0)];

    __device__ __forceinline__ Stored* operator()(int row, int k) {
      if constexpr (Unit::is_plain) return elements + k * Rows + k / pack_len * 8 + row;
      return elements + row * depth + (k ^ (row >> 1 & 3) * pack_len);
    }

    /// The same, a multiple of 8 rows further on: one address in a register serves all of those.
    __device__ __forceinline__ Stored* operator()(int further, int row, int k) {
      return (*this)(row, k) + further * (Unit::is_plain ? 1 : depth);
    }
  };

  struct Stage {
    Slab<Shape::rows> a;
    Slab<Shape::cols> b;
  };

 public:
  using Value = Wide<T>;

  /// The block declares one as `__shared__`.
  union Shared {
    Stage stages[stage_count];
    Value strips[Shape::waves][Unit::rows][Shape::wave_cols + 4];
  };

  /// `a` and `b` have k as their columns, and at least one row each and at most the tile's. Rows
  /// of 32 bytes or more lie in aligned packs.
  __device__ __forceinline__ BlockProduct(Shared& shared, const Matrix<const T>& a,
                                          const Matrix<const T>& b)
      : shared_(shared), rows_(int(a.rows)), cols_(int(b.rows)) {
    // The odd end of k goes first, so that the loop has no edges.
    const int odd = int(a.cols % depth);
    const size_t steps = a.cols / depth + (odd > 0);
    Feed<Shape::rows> feed_a(a);
    Feed<Shape::cols> feed_b(b);
    const auto start = [&](Stage& stage) { feed_a.start(stage.a), feed_b.start(stage.b); };
    const auto finish = [&](Stage& stage) { feed_a.finish(stage.a), feed_b.finish(stage.b); };
    Stage* const stages = shared.stages;

    __syncthreads();
    if (odd > 0) {
      fill_odd_end(stages[0].a, a, odd), fill_odd_end(stages[0].b, b, odd);
    } else if (steps > 0) {
      start(stages[0]), finish(stages[0]);
    }
    if constexpr (is_async) {
      end_copy_group();
      if (steps > 1) start(stages[1]);
      end_copy_group();
    }
    int now = 0, next = stage_count - 1;
#pragma unroll 1
    for (size_t left = steps; left > 0; --left) {
      if constexpr (is_async) await_copy_groups<1>();
      __syncthreads();
      if (left >= stage_count) start(stages[next]);
      if constexpr (is_async) end_copy_group();
      if (wave_row() < rows_ && wave_col() < cols_) multiply(stages[now]);
      if (left >= stage_count) finish(stages[next]);
      next = now, now = now == stage_count - 1 ? 0 : now + 1;
    }
    __syncthreads();
  }

  /// Calls `visit(row, col, pack)` for each `Len` columns of the tile that start inside the
  /// product. Neighbouring lanes get neighbouring packs.
  template <int Len, class Visit> __device__ __forceinline__ void each_pack(const Visit& visit) {
    constexpr int packs = Shape::wave_cols / Len;
    auto& strip = shared_.strips[wave()];
    // The loops stay rolled, so that `visit` is compiled once.
#pragma unroll 1
    for (int turn = 0; turn < down && wave_row() + turn * Unit::rows < rows_; ++turn) {
#pragma unroll
      for (int i = 0; i < down; ++i) {
        if (i == turn) spread(sums_[i], strip);
      }
      __syncwarp();
#pragma unroll 1
      for (int index = lane_id(); index < Unit::rows * packs; index += wave_size) {
        const int row = wave_row() + turn * Unit::rows + index / packs,
                  offset = index % packs * Len;
        if (row >= rows_ || wave_col() + offset >= cols_) continue;
        visit(row, wave_col() + offset, detail::load_packs<Len>(&strip[index / packs][offset]));
      }
      __syncwarp();
    }
  }

 private:
  /// A thread's packs of each step of an operand. Rows past its end repeat its last.
  template <int Rows> struct Feed {
    static constexpr int packs = depth / pack_len, row_step = Shape::threads / packs;
    static constexpr int count = Rows / row_step;
    static_assert(count * row_step == Rows, "the tile is too small for so many threads");

    const T* from[count];
    Pack<uint32_t, 4> held[count];

    static __device__ __forceinline__ int row(int i) { return threadIdx.x / packs + i * row_step; }
    static __device__ __forceinline__ int k() { return threadIdx.x % packs * pack_len; }

    __device__ __forceinline__ explicit Feed(const Matrix<const T>& operand) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        from[i] = operand.data + min(row(i), int(operand.rows) - 1) * operand.row_stride + k();
      }
    }

    __device__ __forceinline__ void start(Slab<Rows>& slab) {
#pragma unroll
      for (int i = 0; i < count; from[i++] += depth) {
        if constexpr (is_async) {
          copy_async(reinterpret_cast<uint4*>(slab(i * row_step, row(0), k())), from[i]);
        } else {
          held[i] = load_pack<4>(reinterpret_cast<const uint32_t*>(from[i]));
        }
      }
    }

    __device__ __forceinline__ void finish(Slab<Rows>& slab) const {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if constexpr (Unit::is_plain) {
          const auto pack = cast<Stored>(detail::bit_cast<Pack<T, pack_len>>(held[i]));
#pragma unroll
          for (int j = 0; j < pack_len; ++j) slab(i * row_step, row(0), k())[j * Rows] = pack[j];
        } else if constexpr (!is_async) {
          store_pack(reinterpret_cast<uint32_t*>(slab(i * row_step, row(0), k())), held[i]);
        }
      }
    }
  };

  static __device__ __forceinline__ int wave() { return threadIdx.x / wave_size; }
  static __device__ __forceinline__ int wave_row() {
    return wave() / Shape::waves_across * Shape::wave_rows;
  }
  static __device__ __forceinline__ int wave_col() {
    return wave() % Shape::waves_across * Shape::wave_cols;
  }

  template <int Rows>
  static __device__ __forceinline__ void fill_odd_end(Slab<Rows>& slab,
                                                      const Matrix<const T>& operand, int odd) {
    const int k = threadIdx.x % depth;
#pragma unroll 4
    for (int row = threadIdx.x / depth; row < Rows; row += Shape::threads / depth) {
      const bool is_inside = k < odd && row < int(operand.rows);
      *slab(row, k) = Stored(is_inside ? operand(row, operand.cols - odd + k) : T(0));
    }
  }

  __device__ __forceinline__ void multiply(Stage& stage) {
#pragma unroll
    for (int step = 0; step < depth; step += Unit::depth) {
      typename Unit::Operand a[down];
#pragma unroll
      for (int i = 0; i < down; ++i) {
        const int first = wave_row() + i * Unit::rows;
        a[i] = Unit::load_a([&](int row, int k) { return stage.a(first, row, step + k); });
      }
#pragma unroll
      for (int j = 0; j < across; ++j) {
        const int first = wave_col() + j * Unit::cols;
        const auto b = Unit::load_b([&](int col, int k) { return stage.b(first, col, step + k); });
#pragma unroll
        for (int i = 0; i < down; ++i) Unit::multiply(sums_[i][j], a[i], b);
      }
    }
  }

  template <class Strip>
  static __device__ __forceinline__ void spread(const typename Unit::Sum (&sums)[across],
                                                Strip& strip) {
#pragma unroll
    for (int j = 0; j < across; ++j) {
#pragma unroll
      for (int i = 0; i < Layout::sum_len; ++i) {
        const Place place = Unit::place(i);
        // Through an addition, the sums need not lie in registers as a wide store wants them, which
        // would put half of them in their operands' banks.
        strip[place.row][j * Unit::cols + place.col] = Unit::is_plain ? sums[j][i] + 0 : sums[j][i];
      }
    }
  }

  Shared& shared_;
  int rows_, cols_;
  typename Unit::Sum sums_[down][across] = {};
};

}  // namespace tilekit::gemm
