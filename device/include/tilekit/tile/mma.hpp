// Products of tiles. Every warp of the accumulator makes each call.
#pragma once

#include "operands.hpp"

namespace tilekit {

/// The sums of products, which start at zero. On sm_90 those products are in flight until it is
/// read.
template <int Rows, int Cols, class Warps, class Value = float> class Accumulator {
  using Lowering = detail::Lowering<typename Warps::Target>;

 public:
  using Shape = Fragments<Rows, Cols, Warps>;

  __device__ __forceinline__ Accumulator() { Lowering::hold(sums_); }

  /// Waits for all products that this thread has started but the `Later` last ones, none of which
  /// may be this accumulator's. The tile may be changed, and is valid until its next product.
  template <int Later = 0>
  __device__ __forceinline__ Tile<Value, Shape>& tile(InFlight<Later> = {}) {
    Lowering::template await_products<Later>(sums_);
    return sums_;
  }

  /// What `mma` and `matmul` do.
  template <bool Adds, class A, class B>
  __device__ __forceinline__ void start(const A& a, const B& b) {
    check<A, B>();
    using T = typename A::Element;
    static_assert(
        detail::is_same<detail::SumOf<T>, Value> ||
            (detail::is_same<T, float> && sizeof(Value) == 8),
        "f64 is summed in an Accumulator of double, int8_t in one of int, narrower floats in one "
        "of float, and f32 in that or one of double");
    if constexpr (detail::is_float8<T>) {
      if constexpr (!Adds) sums_ = filled<Shape>(0.0f);
      add_scaled(a, b, [](int) { return filled<EachRow<Rows, Warps>>(1.0f); });
    } else {
      Lowering::template mma<Adds>(sums_, a, b);
    }
  }

  /// What `scaled_mma` does.
  template <class A, class B, class Scales>
  __device__ __forceinline__ void add_scaled(const A& a, const B& b, const Scales& scales) {
    check<A, B>();
    static_assert(detail::is_byte_factor<typename A::Element> && detail::is_same<Value, float>,
                  "a scaled product has 8-bit operands, and an Accumulator of float");
    Lowering::scaled_mma(sums_, a, b, scales);
  }

 private:
  template <class A, class B> static __device__ __forceinline__ void check() {
    using T = typename A::Element;
    static_assert(detail::is_same<T, typename B::Element>, "A and B must have one element type");
    static_assert(A::len == Rows, "A must have as many rows as the accumulator");
    static_assert(B::len == Cols || (B::Shared::is_capacity && B::len < Cols),
                  "B must have as many columns as the accumulator; is `transposed` missing?");
    static_assert(A::depth == B::depth, "the columns of A must be as many as the rows of B");
    static_assert(A::depth % 16 == 0 || !detail::is_float16<T>, "k must be a multiple of 16");
    if constexpr (detail::is_byte_factor<T>) {
      static_assert(A::is_k_major && B::is_k_major && A::depth % 32 == 0,
                    "8-bit operands are K-major shared tiles, with k a multiple of 32");
      static_assert(!detail::is_float8<T> || A::depth <= 128,
                    "sums of 8-bit floats lose too many digits over more than 128 values of k");
    }
  }

  Tile<Value, Shape> sums_ = filled<Shape>(Value(0));
};

/// `c += a · b`. Each is a shared tile or a `transposed` one, or `a` is a register tile. They must
/// stay as they are while the product is in flight.
template <class C, class A, class B>
__device__ __forceinline__ void mma(C& c, const A& a, const B& b) {
  c.template start<true>(detail::operand<true>(a), detail::operand<false>(b));
}

/// `c = a · b`.
template <class C, class A, class B>
__device__ __forceinline__ void matmul(C& c, const A& a, const B& b) {
  c.template start<false>(detail::operand<true>(a), detail::operand<false>(b));
}

/// `c += (a · b) * scales(col)`, of 8-bit operands. `scales` gives an `EachRow` vector of floats
/// for the 128 columns from `col`. Nothing stays in flight.
template <class C, class A, class B, class Scales>
__device__ __forceinline__ void scaled_mma(C& c, const A& a, const B& b, const Scales& scales) {
  c.add_scaled(detail::operand<true>(a), detail::operand<false>(b), scales);
}

/// A temporary would end before its product, so these wait.
template <class C, class T, class Shape, class B>
__device__ __forceinline__ void mma(C& c, Tile<T, Shape>&& a, const B& b) {
  mma(c, a, b), c.tile();
}
template <class C, class T, class Shape, class B>
__device__ __forceinline__ void matmul(C& c, Tile<T, Shape>&& a, const B& b) {
  matmul(c, a, b), c.tile();
}

/// A shared tile, or its `first_columns`, in the registers of `Warps`.
template <class Warps, class Shared, int Rows, int Cols>
__device__ __forceinline__ auto load(SharedView<Shared, Rows, Cols, false> view) {
  using T = typename Shared::Element;
  using Shape = Fragments<Rows, Cols, Warps>;
  using Layout = typename Warps::Target::Layout;
  Tile<T, Shape> tile;
  if constexpr (sizeof(T) == 2 && detail::is_same<Layout, layouts::MmaSync> && Warps::across == 1) {
#pragma unroll
    for (int f = 0; f < Shape::down * Shape::across; ++f) {
      const int i = f / Shape::across, j = f % Shape::across;
      const auto words = detail::a_fragment<Shape>(detail::operand<true>(view), i, j);
      detail::set_fragment(tile, i, j, detail::bit_cast<Pack<T, Shape::Atom::len>>(words));
    }
  } else {
#pragma unroll
    for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
      tile.packs[pack] = load_pack<Shape::pack_len>(&view.tile(Shape::row(pack), Shape::col(pack)));
    }
  }
  return tile;
}
template <class Warps, class T, int Rows, int Cols>
__device__ __forceinline__ auto load(const SharedTile<T, Extent<Rows, Cols>>& shared) {
  return load<Warps>(first_columns<Cols>(shared));
}

/// The reverse. A `Warps::sync()` comes between this and any use of the shared tile.
template <class T, int Rows, int Cols, class Warps>
__device__ __forceinline__ void store(SharedTile<T, Extent<Rows, Cols>>& shared,
                                      const Tile<T, Fragments<Rows, Cols, Warps>>& tile) {
  using Shape = Fragments<Rows, Cols, Warps>;
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
    store_pack(&shared(Shape::row(pack), Shape::col(pack)), tile.packs[pack]);
  }
  detail::Lowering<typename Warps::Target>::publish_writes();
}

/// Makes the first `count` rows of a stage's tiles zeros, before any warp has used them. All warps
/// call it.
template <class Warps, class... Shared>
__device__ __forceinline__ void clear_rows(int count, const Shared&... tiles) {
  const auto clear = [=](auto& tile, int row_packs, int pack_len) {
#pragma unroll 1
    for (int i = threadIdx.x; i < count * row_packs; i += Warps::threads)
      *reinterpret_cast<uint4*>(&tile(i / row_packs, i % row_packs * pack_len)) = uint4{};
  };
  (clear(const_cast<Shared&>(tiles), sizeof(Shared) / Shared::rows / max_pack_bytes,
         max_pack_bytes / sizeof(typename Shared::Element)),
   ...);
  detail::Lowering<typename Warps::Target>::publish_writes();
  Warps::sync();
}

}  // namespace tilekit
