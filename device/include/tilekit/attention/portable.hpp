// The attention kernel for every device, with a block for each task.
#pragma once

#include "products.hpp"
#include "softmax.hpp"

namespace tilekit::detail::attention {

/// Heads of up to `Width` elements. On AMD cards it must be the entry's own functor.
template <class T, unsigned Width, class Native = NativeLayout<T>> struct Portable {
  static constexpr bool is_plain = Mma<T, Native>::is_plain;
  using Layout = conditional_t<is_plain, PlainLayout<16>, Native>;
  using Products =
      conditional_t<is_plain, PlainProducts<T, Width, Layout>, UnitProducts<T, Width, Layout>>;

  using Softmax = RunningSoftmax<T, Layout, false>;
  using Results = typename Products::Results;

  template <class Args> __device__ void operator()(const Args& args) const {
    const auto task = task_of(args);
    Softmax softmax(task.top + wave_row(), args.problem.scale, false);
    Results results = {};
    if (task.steps > 0) attend(task, softmax, results);
    finish(task_of(reloaded(args)), softmax, results);
  }

  /// Under a causal mask the last tiles are the longest, so they start first.
  template <class Args> static __device__ __forceinline__ auto task_of(const Args& args) {
    const unsigned number = args.first + blockIdx.x, tiles = args.tiles;
    return Task<decltype(args.problem), block_side, block_side>(args.problem, number / tiles,
                                                                tiles - 1 - number % tiles);
  }

  template <class Task>
  static __device__ __forceinline__ void attend(const Task& task, Softmax& softmax,
                                                Results& results) {
    __shared__ typename Products::Shared shared;
    const auto& head = task.head;
    const auto& problem = head.problem;
    const auto operand = [&](const View<T>& view, unsigned index) {
      Matrix<const T> matrix = head.of(view, index);
      // Plain products read all three in every step, for which scalar registers are too few.
      if constexpr (is_plain) {
        matrix.data = in_each_lane(matrix.data);
        matrix.row_stride = in_each_lane(matrix.row_stride);
        matrix.col_stride = in_each_lane(matrix.col_stride);
      }
      return matrix;
    };
    const Operands<T> from{operand(problem.q, head.index), operand(problem.k, head.key_head()),
                           operand(problem.v, head.key_head())};
    Products products(shared, from, task.top, task.first_key);
#pragma unroll 1
    for (int left = task.steps, key = task.first_key; left > 0; --left, key -= block_side) {
      typename Products::Scores scores = {};
      products.score(key, scores);
      if (task.top + wave_row() < problem.rows) {
        softmax.adjust(task, key, scores);
        if (softmax.weigh(scores)) softmax.rescale(results);
      }
      products.add(key, left == 1, scores, results);
    }
  }

  template <class Task>
  static __device__ __forceinline__ void finish(const Task& task, Softmax& softmax,
                                                Results& results) {
    if (!softmax.finish(task, results)) return;
    const auto& problem = task.head.problem;
    const Matrix<T> out = task.head.of(problem.out);
    softmax.each_place(results, [&](unsigned row, unsigned col, float value) {
      if (row < problem.rows && col < problem.width) out(row, col) = T(value);
    });
  }
};

}  // namespace tilekit::detail::attention
