// Arithmetic on register tiles, in which vectors and numbers are broadcast.
#pragma once

#include "../core/operators.hpp"
#include "../platform/exponential.hpp"
#include "fragments.hpp"

namespace tilekit::fragments {
namespace broadcast {

/// `void` for a number.
template <class Operand> struct Parts {
  using Element = void;
  using Shape = void;
};
template <class T, class S> struct Parts<Tile<T, S>> {
  using Element = T;
  using Shape = S;
};

/// The shape that holds both. There is none of two that do not match.
template <class A, class B, class = void> struct Join {};
template <class A> struct Is {
  using Type = A;
};
template <class A> struct Join<A, A> : Is<A> {};
template <class A> struct Join<A, void, detail::enable_if_t<!detail::is_same<A, void>>> : Is<A> {};
template <class B> struct Join<void, B, detail::enable_if_t<!detail::is_same<B, void>>> : Is<B> {};
template <int R, int C, class W>
struct Join<Fragments<R, C, W>, EachRow<R, W>> : Is<Fragments<R, C, W>> {};
template <int R, int C, class W>
struct Join<EachRow<R, W>, Fragments<R, C, W>> : Is<Fragments<R, C, W>> {};
template <int R, int C, class W>
struct Join<Fragments<R, C, W>, EachColumn<C, W>> : Is<Fragments<R, C, W>> {};
template <int R, int C, class W>
struct Join<EachColumn<C, W>, Fragments<R, C, W>> : Is<Fragments<R, C, W>> {};
template <int R, int C, class W>
struct Join<EachRow<R, W>, EachColumn<C, W>> : Is<Fragments<R, C, W>> {};
template <int R, int C, class W>
struct Join<EachColumn<C, W>, EachRow<R, W>> : Is<Fragments<R, C, W>> {};

template <class First, class... Rest> struct Joined : Is<First> {};
template <class A, class B, class... Rest>
struct Joined<A, B, Rest...> : Joined<typename Join<A, B>::Type, Rest...> {};

template <class Shape, class Operand>
__device__ __forceinline__ auto element(const Operand& operand, int pack, int i) {
  using Own = typename Parts<Operand>::Shape;
  if constexpr (detail::is_same<Own, void>) {
    return operand;
  } else if constexpr (detail::is_same<Own, Shape>) {
    return operand.packs[pack][i];
  } else if constexpr (detail::is_same<Own, EachRow<Shape::rows, typename Shape::Warps>>) {
    return operand.packs[Shape::own(pack).row][0];
  } else {
    return operand.packs[Shape::own(pack).col + i][0];
  }
}

/// The type that arithmetic on two operands is done in. A number does not widen a tile of floats.
template <class A, class B> struct Promoted;
template <class T, class Shape, class Number>
struct Promoted<Tile<T, Shape>, Number>
    : Is<detail::conditional_t<(Wide<T>(0.5) > 0), Wide<T>, decltype(Wide<T>() + Wide<Number>())>> {
};
template <class Number, class T, class Shape>
struct Promoted<Number, Tile<T, Shape>> : Promoted<Tile<T, Shape>, Number> {};
template <class A, class ShapeOfA, class B, class ShapeOfB>
struct Promoted<Tile<A, ShapeOfA>, Tile<B, ShapeOfB>> : Is<decltype(Wide<A>() + Wide<B>())> {};
template <class A, class B> using Common = typename Promoted<A, B>::Type;

template <class A, class B>
using IfTile = typename Join<typename Parts<A>::Shape, typename Parts<B>::Shape>::Type::Warps;

}  // namespace broadcast

/// The tile of `function(a, b, ...)` over tiles, vectors and numbers.
template <class Function, class... Operands>
__device__ __forceinline__ auto each(const Function& function, const Operands&... operands) {
  using Shape = typename broadcast::Joined<typename broadcast::Parts<Operands>::Shape...>::Type;
  Tile<decltype(function(broadcast::element<Shape>(operands, 0, 0)...)), Shape> result;
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
#pragma unroll
    for (int i = 0; i < Shape::pack_len; ++i) {
      result.packs[pack][i] = function(broadcast::element<Shape>(operands, pack, i)...);
    }
  }
  return result;
}

#define TILEKIT_TILE_FUNCTION(name, formula)                                     \
  template <class A, class B, class = broadcast::IfTile<A, B>>                   \
  __device__ __forceinline__ auto name(const A& left, const B& right) {          \
    using Value = broadcast::Common<A, B>;                                       \
    return each([](Value a, Value b) -> Value { return formula; }, left, right); \
  }
#define TILEKIT_TILE_OPERATOR(sign)                                                           \
  TILEKIT_TILE_FUNCTION(operator sign, a sign b)                                              \
  template <class T, class Shape, class B, class = broadcast::IfTile<Tile<T, Shape>, B>>      \
  __device__ __forceinline__ void operator sign## = (Tile<T, Shape> & left, const B& right) { \
    left = cast<T>(left sign right);                                                          \
  }
TILEKIT_TILE_OPERATOR(+)
TILEKIT_TILE_OPERATOR(-)
TILEKIT_TILE_OPERATOR(*)
TILEKIT_TILE_OPERATOR(/)
TILEKIT_TILE_FUNCTION(max, Max{}(a, b))
TILEKIT_TILE_FUNCTION(min, Min{}(a, b))
#undef TILEKIT_TILE_OPERATOR
#undef TILEKIT_TILE_FUNCTION

template <class A, class B, class = broadcast::IfTile<A, B>>
__device__ __forceinline__ auto operator>(const A& left, const B& right) {
  using Value = broadcast::Common<A, B>;
  return each([](Value a, Value b) { return int(a > b); }, left, right);
}

template <class A, class B, class = broadcast::IfTile<A, B>>
__device__ __forceinline__ auto operator<(const A& left, const B& right) {
  return right > left;
}

/// On NVIDIA's cards one instruction, whose subnormal results are zero.
template <class Shape> __device__ __forceinline__ auto exp2(const Tile<float, Shape>& tile) {
  return each([](float x) { return detail::fast_exp2(x); }, tile);
}

/// The tile with `fill` wherever `keeps(row, col)` is false. Both count from the tile's corner.
template <class T, class Shape, class Keeps>
__device__ __forceinline__ Tile<T, Shape> mask(Tile<T, Shape> tile, const Keeps& keeps,
                                               detail::remove_const_t<T> fill) {
#pragma unroll
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
#pragma unroll
    for (int i = 0; i < Shape::pack_len; ++i) {
      if (!keeps(Shape::row(pack), Shape::col(pack) + i)) tile.packs[pack][i] = fill;
    }
  }
  return tile;
}

}  // namespace tilekit::fragments
