// The GEMM kernel for a very short k, which is bound by its stores. It reads operands of any
// strides where they lie, and multiplies in plain arithmetic.
#pragma once

#include "epilogue.hpp"

namespace tilekit::skeletons::gemm {

/// `a` and `b` have k last. A thread has a pack of columns in each of some neighbouring rows, and
/// the block's sides are powers of two.
template <class Functor> struct Shallow {
  static constexpr int rows_each = SHALLOW_ROWS;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using O = typename decltype(args.c)::Element;
    using Value = Wide<O>;
    constexpr int len = max_pack_bytes / sizeof(O);
    extern __shared__ __align__(16) char shallow_strips[];
    const int height = blockDim.y * rows_each, width = blockDim.x * len, depth = args.depth;
    const auto [band, across] = divide(blockIdx.x, args.across);
    const auto [batch, down] = divide(band, args.down);
    const size_t top = down * height, left = across * width;
    const int a_pitch = pitch<Value>(height), b_pitch = pitch<Value>(width);
    Value* const a = reinterpret_cast<Value*>(shallow_strips);
    Value* const b = a + depth * a_pitch;
    const Strip<Value, typename decltype(args.a)::Element> strips[] = {
        {a, matrix(args.a, batch).rows_from(top, height), height, args.inverse_depth},
        {b, matrix(args.b, batch).rows_from(left, width), width, args.inverse_depth}};
    const int threads = blockDim.x * blockDim.y;
#pragma unroll 1
    for (int first = threadIdx.y * blockDim.x + threadIdx.x; first < depth * max(height, width);
         first += at_once * threads) {
      const auto of_a = strips[0].load(first, threads), of_b = strips[1].load(first, threads);
      strips[0].store(first, threads, of_a), strips[1].store(first, threads, of_b);
    }
    __syncthreads();

    Sums<O> sums[rows_each] = {};
#pragma unroll 1
    for (int k = 0; k < depth; ++k) {
      const auto x = load_packs<rows_each>(a + k * a_pitch + threadIdx.y * rows_each);
      const auto y = load_packs<len>(b + k * b_pitch + threadIdx.x * len);
#pragma unroll
      for (int i = 0; i < rows_each * len; ++i) sums[i / len][i % len] += x[i / len] * y[i % len];
    }
    const Matrix<O> c = matrix(args.c, batch);
    const size_t row = top + threadIdx.y * rows_each, col = left + threadIdx.x * len;
    if (col >= c.cols) return;
    const int rows = c.rows_among(row, rows_each);
    // It stays rolled, so that the epilogue is compiled once.
#pragma unroll 1
    for (int i = 0; i < rows; ++i) {
      // Doubles leave no registers for the epilogue's addresses.
      const size_t own = sizeof(O) == 8 ? unhoisted(col) : col;
      finish_pack<Functor>(args.functor, sums[0], c, batch, row + i, own);
#pragma unroll
      for (int j = 1; j < rows_each; ++j) sums[j - 1] = sums[j];
    }
  }

 private:
  static constexpr int at_once = 4;

  /// Each line of a strip starts in another bank.
  template <class Value> static __device__ __forceinline__ int pitch(int len) {
    return len + max_pack_bytes / sizeof(Value);
  }

  /// `len` rows of an operand on their way to shared memory, where each value of k has a line.
  template <class Value, class T> struct Strip {
    Value* to;
    Matrix<const T> from;
    int len;
    float inverse_depth;

    /// Of the `i`th element in the order of the operand's memory.
    __device__ __forceinline__ Place place(int i) const {
      if (abs(from.row_stride) < abs(from.col_stride))
        return {i & (len - 1), i >> (__ffs(len) - 1)};
      const int row = small_quotient(i, inverse_depth);
      return {row, i - row * int(from.cols)};
    }

    __device__ __forceinline__ Pack<T, at_once> load(int i, int step) const {
      Pack<T, at_once> elements;
#pragma unroll
      for (int e = 0; e < at_once; ++e, i += step) {
        const Place at = place(i);
        load_or(elements[e], &from(at.row, at.col),
                at.row < int(from.rows) && at.col < int(from.cols), T(0));
      }
      return elements;
    }

    __device__ __forceinline__ void store(int i, int step, const Pack<T, at_once>& elements) const {
#pragma unroll
      for (int e = 0; e < at_once; ++e, i += step) {
        const Place at = place(i);
        if (i < len * int(from.cols)) to[at.col * pitch<Value>(len) + at.row] = Value(elements[e]);
      }
    }
  };
};

}  // namespace tilekit::skeletons::gemm
