// A piece of attention's work: some rows of one head, and the keys that they see.
#pragma once

#include "../operators.hpp"
#include "../platform/registers.hpp"
#include "../tile/matrix.hpp"

namespace tilekit::detail::attention {

/// One head of one entry of the batch.
template <class Problem> struct Head {
  const Problem& problem;
  unsigned batch, index;
  /// The entry's keys. Query `i` sees those before `i + reach`.
  int keys, reach;

  /// `number` counts the heads of all entries.
  __device__ __forceinline__ Head(const Problem& problem, unsigned number)
      : problem(problem), batch(number / problem.heads), index(number - batch * problem.heads) {
    keys = problem.key_lens ? min((*problem.key_lens)[batch], problem.keys) : problem.keys;
    reach = !problem.is_causal ? keys : problem.ends_align ? keys - int(problem.queries) + 1 : 1;
  }

  __device__ __forceinline__ unsigned key_head() const { return index / problem.group; }

  __device__ __forceinline__ int keys_seen_by(unsigned query) const {
    return max(0, min(keys, int(query) + reach));
  }

  /// Heads that share their keys may have been stacked, and then the queries repeat down the rows.
  __device__ __forceinline__ int keys_seen_in(unsigned row) const {
    return keys_seen_by(row < problem.queries ? row : row % problem.queries);
  }

  /// This head's matrix of a view with an axis for the heads, or for those of the keys.
  template <class T> __device__ __forceinline__ Matrix<T> of(const Strided<T>& view) const {
    return of(view, index);
  }

  template <class T>
  __device__ __forceinline__ Matrix<T> of(const Strided<T>& view, unsigned head) const {
    return {view.data() + batch * view.stride(0) + head * view.stride(1), view.shape(2),
            view.shape(3), view.stride(2), view.stride(3)};
  }

  /// What one part of the keys leaves for a row: its sums, then its top score and total weight.
  __device__ __forceinline__ float* partial(unsigned row, unsigned part) const {
    const size_t line = (size_t(batch) * problem.heads + index) * problem.rows + row;
    return problem.partials.data() + (line * problem.parts + part) * (problem.width + 2);
  }
};

/// `Rows` rows, and one part of their keys in steps of `Keys`.
///
/// The steps go backward from the last key that a row sees, so no key past it is ever read. The
/// last step may start before key 0.
template <class Problem, int Rows, int Keys> struct Task {
  Head<Problem> head;
  unsigned top, part = 0;
  /// The first key of the first step, and how many keys all rows see.
  int first_key, common_keys, steps;

  /// `layer` counts the parts of all heads.
  __device__ __forceinline__ Task(const Problem& problem, unsigned layer, unsigned tile)
      : head(problem, problem.parts == 1 ? layer : layer / problem.parts), top(tile * Rows) {
    const int end = head.keys_seen_by(min(top + Rows, problem.queries) - 1);
    common_keys = head.keys_seen_by(problem.rows > problem.queries ? 0 : top);
    first_key = end - Keys, steps = (end + Keys - 1) / Keys;
    // A short task would feel these divisions.
    if (problem.parts == 1) return;
    part = layer % problem.parts;
    const int each = (steps + problem.parts - 1) / problem.parts,
              skipped = min(steps, int(part) * each);
    first_key -= skipped * Keys, steps = min(each, steps - skipped);
  }

  __device__ __forceinline__ bool is_cut(int key) const {
    return key < 0 || key + Keys > common_keys;
  }
};

}  // namespace tilekit::detail::attention
