// GEMM's kernel for thin, shallow and small products, of 8-bit floats or of packed weights.
#pragma once

#include "../gemm/few.hpp"

namespace tilekit::skeletons::gemm {

/// For the rows from `first` of a matrix with k last that lies in packs.
template <int Len, class T>
__device__ __forceinline__ DirectReader<T, Len, 1> reader_of(const View<T>& view, int first) {
  const T* const data = view.data() + int64_t(first) * int(view.stride(0));
  return DirectReader<T, Len, 1>({data, view.shape(0) - first, view.shape(1), view.stride(0), 1});
}

template <unsigned Rows> using FewSums = Accumulator<Rows, FEW_COLS, EachWarp<Portable>>;

/// `a` and `b` are such matrices. `a_scales` has a column for each block of k, and `b_scales` has
/// one row or, with `b_blocks`, a row for each.
struct ScaledFactors {
  static constexpr bool may_swap = false, warms = false;

  template <class Args, unsigned Rows>
  static __device__ __forceinline__ auto multiply(const Args& args, const FewTask<Rows>& task) {
    using Down = EachRow<Rows, EachWarp<Portable>>;
    using Across = EachColumn<FEW_COLS, EachWarp<Portable>>;
    constexpr int packs = FewTask<Rows>::packs;
    const auto& given = args.factors;
    using T = typename decltype(given.a)::Element;
    auto sums = filled<typename FewSums<Rows>::Shape>(0.0f);
    if (!task.exists()) return sums;
    const auto a = reader_of<Rows>(given.a, task.corner.row);
    const auto b = reader_of<FEW_COLS>(*given.b, task.corner.col);
    const auto row = [&](int i) { return task.corner.row + min(i, task.used.row - 1); };
    const auto col = [&](int i) { return task.corner.col + min(i, task.used.col - 1); };
    if (given.b_scales && !given.b_blocks) prefetch(&(*given.b_scales)(0, col(lane_id())));
    const auto share = task.share(args, packs * a.depth);
    // With two loops, the tall tile of `e5m2` would spill.
    streaming_if((Rows == 16 || !is_same<T, e5m2>) && args.streams,
                 [&](auto... hint) __attribute__((always_inline)) {
#pragma unroll 1
                   for (int k = share.first; k < share.end; k += share.step) {
                     const auto right = b.template load_packs<packs>(k, hint...);
                     const auto left = a.template load_packs<packs>(k);
                     const unsigned block = unsigned(k) / SCALE_BLOCK;
                     const float of_b =
                         given.b_blocks ? (*given.b_scales)(block, task.corner.col / SCALE_BLOCK)
                                        : 1.0f;
                     const auto of_a = interleaved_vector<Down>([&](int i) {
                       return given.a_scales ? (*given.a_scales)(row(i), block) : 1.0f;
                     });
                     FewSums<Rows> step;
                     mma(step, left, right);
                     sums += step.tile() * (of_a * of_b);
                   }
                 });
    if (given.b_scales && !given.b_blocks && share.first < share.end)
      sums *= interleaved_vector<Across>([&](int i) { return (*given.b_scales)(0, col(i)); });
    return sums;
  }
};

/// `a` is such a matrix, and the `weights` have a row for each strip.
struct PackedFactors {
  static constexpr bool may_swap = false, warms = false;

  template <class Args, unsigned Rows>
  static __device__ __forceinline__ auto multiply(const Args& args, const FewTask<Rows>& task) {
    constexpr int packs = FewTask<Rows>::packs;
    const auto& given = args.factors;
    using T = typename decltype(given.a)::Element;
    FewSums<Rows> sums;
    if (!task.exists()) return sums.tile();
    const auto strips = [&](const View<uint8_t>& all) {
      const Matrix<const uint8_t> whole{all.data(), all.shape(0), all.shape(1), all.stride(0), 1};
      return whole.rows_from(unsigned(task.corner.col) / 16, FEW_COLS / 16);
    };
    const auto a = reader_of<Rows>(given.a, task.corner.row);
    const PackedReader<T, FEW_COLS> b(strips(given.weights->codes), strips(given.weights->groups),
                                      Codes(given.weights->format), given.weights->group_bits);
    const auto share = task.share(args, packs * a.depth);
#pragma unroll 1
    for (int k = share.first; k < share.end; k += share.step) {
      const auto codes = b.template load<packs>(k);
      const auto left = a.template load_packs<packs>(k);
      mma(sums, left, b.decode(codes));
    }
    return sums.tile();
  }
};

/// A functor has one type of input, and so runs on one of the two.
template <class Functor, unsigned Rows> struct NarrowFew {
  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.factors.a)::Element;
    if constexpr (is_float8<T>) {
      FewTiles<Functor, Rows, ScaledFactors>{}(args);
    } else if constexpr (is_float16<T> && sizeof(*args.c.data()) > 1) {
      FewTiles<Functor, Rows, PackedFactors>{}(args);
    } else {
      __trap();
    }
  }
};

}  // namespace tilekit::skeletons::gemm
