// How the kernels call a functor that implements `EpilogueFn`.
#pragma once

#include "piece.hpp"

namespace tilekit::skeletons::gemm {

template <class Functor, class Options, class Piece>
__device__ __forceinline__ typename Piece::Values apply_epilogue(const Options& options,
                                                                 const Piece& piece) {
  if constexpr (is_same<Options, Tuple<>>) {
    return Functor{}(piece);
  } else {
    return Functor{}(options, piece);
  }
}

/// Lets an epilogue that has a `warm` fetch ahead what it will read for a column, which may lie
/// past the edge. `int` makes this overload the better.
template <class Functor, class Options>
__device__ __forceinline__ auto warm_epilogue(int, const Options& options, unsigned col)
    -> decltype(Functor::warm(options, col)) {
  Functor::warm(options, col);
}

template <class Functor, class Options>
__device__ __forceinline__ void warm_epilogue(long, const Options&, unsigned) {}

/// Whether the epilogue says that it would change nothing.
template <class Functor, class Options>
__device__ __forceinline__ auto is_identity(int, const Options& options)
    -> decltype(Functor::is_identity(options)) {
  return Functor::is_identity(options);
}

template <class Functor, class Options>
__device__ __forceinline__ bool is_identity(long, const Options&) {
  return false;
}

template <class Shape> struct RunsOf {
  static __device__ __forceinline__ int col(int run) {
    return Shape::offset(run * Shape::Atom::rows).col;
  }
};

/// Passes one of `each_part`'s parts through the epilogue, as far as the column `end`.
template <class Functor, class Options, class Shape, class O>
__device__ __forceinline__ auto finish_part(const Options& options,
                                            const Tile<Wide<O>, Shape>& part, const Matrix<O>& c,
                                            size_t batch, size_t row, size_t col, size_t end) {
  constexpr int rows = Shape::Atom::rows;
  using Elements = Piece<O, Shape::pack_len, Shape::packs_per_thread / rows, rows, RunsOf<Shape>>;
  const Elements piece(bit_cast<typename Elements::Values>(part), c, batch, row + Shape::row(0),
                       col + Shape::col(0), end);
  return bit_cast<Tile<Wide<O>, Shape>>(apply_epilogue<Functor>(options, piece));
}

/// Passes a pack that starts inside `c` through the epilogue, and stores it.
template <class Functor, class Options, class O, int Len>
__device__ __forceinline__ void finish_pack(const Options& options, const Pack<Wide<O>, Len>& sums,
                                            const Matrix<O>& c, size_t batch, size_t row,
                                            size_t col) {
  const Piece<O, Len> piece(sums, c, batch, row, col, c.cols);
  const Line<O> line{&c(row, 0), int64_t(c.cols), c.col_stride};
  line.store(int64_t(col), cast<O>(apply_epilogue<Functor>(options, piece)));
}

}  // namespace tilekit::skeletons::gemm
