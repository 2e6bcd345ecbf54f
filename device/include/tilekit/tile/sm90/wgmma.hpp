// A tile's product by warpgroups, each of which has 64 rows at a time.
#pragma once

#include "../../platform/sm90/mbarrier.hpp"
#include "../../platform/sm90/wgmma.hpp"
#include "../operands.hpp"

namespace tilekit::detail::sm90 {

/// Keeps the compiler from moving any use of the sums across this point.
template <class Value, class Shape> __device__ __forceinline__ void pin(Tile<Value, Shape>& sums) {
#pragma unroll
  for (int i = 0; i < Shape::packs_per_thread; ++i) hopper::pin(sums.packs[i].values);
}

/// Of the 32 bytes of k from `k`, and of the operand's rows from `first` plus the constant `row`.
template <class Operand>
__device__ __forceinline__ hopper::Descriptor descriptor(const Operand& operand, int first, int row,
                                                         int k) {
  using Shared = typename Operand::Shared;
  static_assert(Shared::panel_bytes == 128, "on sm_90 a row must be a multiple of 128 bytes");
  // These corners are where the swizzle changes nothing.
  const auto offset = [](Place corner) {
    return unsigned(corner.col / Shared::panel_cols * Shared::rows + corner.row) * 128 +
           corner.col % Shared::panel_cols * unsigned(sizeof(typename Shared::Element));
  };
  const unsigned start =
      hopper::shared_address(&operand.tile) + offset(Operand::stored({first, 0}));
  return hopper::Descriptor::at(start, Operand::is_k_major, Shared::rows) +
         offset(Operand::stored({row, k}));
}

/// The values of k in one instruction.
template <class T> inline constexpr int wgmma_depth = 32 / sizeof(T);

/// A as the instructions take it.
template <class Shape, class A> struct Left;

template <class Shape, class Shared, bool IsKMajor, int Rows, int Cols>
struct Left<Shape, SharedOperand<Shared, IsKMajor, Rows, Cols>> {
  static constexpr bool is_k_major = IsKMajor;
  const SharedOperand<Shared, IsKMajor, Rows, Cols> a;

  __device__ __forceinline__ explicit Left(const SharedOperand<Shared, IsKMajor, Rows, Cols>& a)
      : a(a) {}

  __device__ __forceinline__ hopper::Descriptor operator()(int i, int kk) const {
    return descriptor(a, 64 * a.warpgroup, Shape::fragment_corner(i, 0).row,
                      wgmma_depth<typename Shared::Element> * kk);
  }

  __device__ __forceinline__ int used_rows() const { return a.used_len - 64 * a.warpgroup; }
};

template <class Shape, class T, class Own> struct Left<Shape, RegisterOperand<T, Own>> {
  static constexpr bool is_k_major = true;
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  /// The checker watches the tile itself.
  const uint32_t* words;

  __device__ __forceinline__ explicit Left(const RegisterOperand<T, Own>& a)
      : words(reinterpret_cast<const uint32_t*>(a.tile.packs)) {}
#else
  uint32_t words[Own::packs_per_thread];

  __device__ __forceinline__ explicit Left(const RegisterOperand<T, Own>& a) {
#pragma unroll
    for (int i = 0; i < Own::packs_per_thread; ++i) words[i] = bit_cast<uint32_t>(a.tile.packs[i]);
    hopper::keep_alive<Own::packs_per_thread>(words);
  }
#endif

  __device__ __forceinline__ const uint32_t* operator()(int i, int kk) const {
    return words + Own::first_pack(i, kk);
  }

  __device__ __forceinline__ int used_rows() const { return 64; }
};

/// One commit group.
template <bool Adds, class Value, class Shape, class A, class B>
__device__ __forceinline__ void start_product(Tile<Value, Shape>& c, const A& a, const B& b) {
  static_assert(Shape::cols <= 256, "wgmma has at most 256 columns");
  constexpr int depth = wgmma_depth<typename A::Element>;
  const Left<Shape, A> left(a);
  if constexpr (!Adds) {
#pragma unroll
    for (int i = 0; i < Shape::packs_per_thread; ++i) hopper::discard(c.packs[i].values);
  }
  pin(c);
  hopper::begin_products();
#pragma unroll
  for (int kk = 0; kk < A::depth / depth; ++kk) {
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) {
      Value* const sums = reinterpret_cast<Value*>(c.packs + Shape::first_pack(i, 0));
      hopper::wgmma<typename A::Element, B::len, left.is_k_major, B::is_k_major>(
          sums, left(i, kk), descriptor(b, 0, 0, depth * kk), Adds || kk > 0, left.used_rows());
    }
  }
  hopper::end_products();
}

/// Promotion: the product of 64 rows by up to 128 columns at a time goes to registers of its own,
/// and from there to the sums. Meanwhile another warpgroup has the tensor cores.
template <int Turn, class Shape, class A, class B, class Scales, class Part, int Len>
__device__ __forceinline__ void promote(Tile<float, Shape>& c, const A& a, const B& b,
                                        const Scales& scales, Part (&product)[Len]) {
  using T = typename A::Element;
  constexpr int i = Turn % Shape::down, first = Turn / Shape::down * scaled_cols;
  constexpr int cols = 2 * Len;
  const Left<Shape, A> left(a);
  // If ptxas knew that a later product replaces these values, it would give that more registers.
  const bool adds = Turn > 0 && hopper::opaque_false();
  // Two warpgroups that started together would also promote together, with the tensor cores idle.
  const bool takes_turns = A::Shared::is_capacity && Shape::Warps::count == 8 && a.used_len > 64;
  if (takes_turns && a.warpgroup == 1) hopper::sync_named<256>(14);
  hopper::begin_products();
#pragma unroll
  for (int kk = 0; kk < A::depth / wgmma_depth<T>; ++kk) {
    hopper::wgmma<T, cols, true, true>(product, left(i, kk),
                                       descriptor(b, 0, first, wgmma_depth<T> * kk), adds || kk > 0,
                                       left.used_rows());
  }
  hopper::end_products();
  if (takes_turns && a.warpgroup == 0) hopper::sync_named<256>(14);
  const auto own = scales(first);
  hopper::await_product_groups<0>();
  hopper::pin(product);
#pragma unroll
  for (int p = 0; p < cols / 4; ++p) {
    const int pack = Shape::first_pack(i, first / 16) + p;
#pragma unroll
    for (int e = 0; e < 2; ++e)
      c.packs[pack][e] += float(product[2 * p + e]) * own.packs[Shape::own(pack).row][0];
    hopper::pin(c.packs[pack].values);
  }
  constexpr int rest = B::len - first - cols;
  if constexpr (i + 1 < Shape::down || rest >= scaled_cols) {
    promote<Turn + 1>(c, a, b, scales, product);
  } else if constexpr (rest > 0) {
    // ptxas serializes products that share only some registers. These seem to start from sums that
    // are done, so that it does not hold both.
    Part last[rest / 2];
#pragma unroll
    for (int e = 0; e < rest / 2; ++e)
      last[e] = bit_cast<Part>(c.packs[Shape::first_pack(i, first / 16) + e / 2][e % 2]);
    promote<Turn + 1>(c, a, b, scales, last);
  }
}

template <class Shape, class A, class B, class Scales>
__device__ __forceinline__ void add_scaled(Tile<float, Shape>& c, const A& a, const B& b,
                                           const Scales& scales) {
  SumOf<typename A::Element> product[(B::len < scaled_cols ? B::len : scaled_cols) / 2] = {};
  promote<0>(c, a, b, scales, product);
}

}  // namespace tilekit::detail::sm90
