// One head of one entry of the batch: where its rows lie, and the keys that its queries see.
#pragma once

#include "../attention.hpp"
#include "../pipeline.hpp"
#include "lengths.hpp"

namespace tilekit::skeletons::attention {

/// In place of a functor, in the tuned kernels, which take none of `args.serving`.
template <int Width> struct Dense : ScoreFunctor<Width> {};
/// The same in the one for decoding, which takes its pages.
template <int Width> struct DenseOrPaged : ScoreFunctor<Width> {};

/// Without cp.async a lane also holds the next step, and in a wave of 32 it has twice the sums.
template <class Target>
inline constexpr bool lacks_registers = Target::pick(false, false, wave_size == 32);

/// Two widths are those of keys that have more columns than their values.
template <int Width>
inline constexpr int value_width =
    Width == UNEVEN_WIDTH || Width == LATENT_WIDTH ? Width - ROTARY_WIDTH : Width;

template <class Args, class Functor> struct Head {
  using Defaults = ScoreFunctor<Functor::width>;
  static constexpr int width = Functor::width;
  static constexpr bool takes_pages = !is_same<Functor, Dense<width>>;
  static constexpr bool serves = takes_pages && !is_same<Functor, DenseOrPaged<width>>;
  static constexpr bool has_score = !is_same<decltype(&Functor::score), decltype(&Defaults::score)>;
  static constexpr bool has_keeps = !is_same<decltype(&Functor::keeps), decltype(&Defaults::keeps)>;
  static constexpr bool has_seen = !is_same<decltype(&Functor::seen), decltype(&Defaults::seen)>;

  const Args& args;
  const decltype(Args::problem)& problem;
  int entry, index;
  /// The entry's keys. Query `i` sees those before `i + reach`.
  int keys, reach;
  /// Of a ragged batch.
  int first_query = 0, own_queries = 0, first_key = 0;

  __device__ __forceinline__ Head(const Args& args, int entry, int index)
      : args(args), problem(args.problem), entry(entry), index(index) {
    keys = problem.key_lens ? min((*problem.key_lens)[entry], problem.keys) : problem.keys;
    reach = !problem.is_causal ? keys : problem.ends_align ? keys - int(problem.queries) + 1 : 1;
  }

  __device__ __forceinline__ Head(const Args& args, const Piece& piece, int index)
      : args(args),
        problem(args.problem),
        entry(max(piece.entry, 0)),
        index(index),
        keys(piece.keys),
        reach(args.serving.ahead + (problem.ends_align ? piece.keys - piece.queries : 0)),
        first_query(in_each_lane(piece.first_query)),
        own_queries(piece.queries),
        first_key(in_each_lane(piece.first_key)) {}

  /// The same, with arguments that are loaded from here on, as AMD has few scalar registers.
  __device__ __forceinline__ Head again() const { return {reloaded(args), *this}; }

  __device__ __forceinline__ Functor functor() const {
    if constexpr (is_same<decltype(args.serving.functor), Tuple<>>) {
      return Functor{};
    } else {
      return Functor{{}, args.serving.functor};
    }
  }

  /// With GQA, several heads share one of `k` and `v`.
  __device__ __forceinline__ int key_head() const { return index / Divisor::of(problem.group); }

  // Heads that share their keys may make one matrix. Stacked ones follow each other down the rows,
  // in views that were reshaped so. Interleaved ones take turns, `fan` rows for each query.

  __device__ __forceinline__ Divisor fan() const { return Divisor::of(args.serving.fan); }
  __device__ __forceinline__ unsigned queries() const {
    return serves ? own_queries : problem.queries;
  }
  __device__ __forceinline__ unsigned rows() const {
    return serves ? own_queries * args.serving.rows_each : problem.rows;
  }
  __device__ __forceinline__ bool is_stacked() const { return problem.rows > problem.queries; }
  __device__ __forceinline__ unsigned query_in(unsigned row) const {
    return (serves ? row / fan() : row) % Divisor::of(problem.by_queries);
  }

  /// A row past the last stands for that one.
  __device__ __forceinline__ Query query(unsigned row) const {
    row = min(row, rows() - 1);
    const int own = query_in(row), stacked = row / fan() / Divisor::of(problem.by_queries);
    return {entry, int((index * fan().value + row % fan()) * args.serving.stack) + stacked, own,
            own + reach - int(args.serving.ahead)};
  }

  /// By the causal mask, the window and the length.
  __device__ __forceinline__ KeyRange seen_by(unsigned query) const {
    const int end = max(0, min(keys, int(query) + reach));
    return {serves ? min(max(0, int(query) + reach - int(args.serving.span)), end) : 0, end};
  }

  /// By those and the functor's `seen`.
  __device__ __forceinline__ KeyRange seen_in(unsigned row) const {
    KeyRange range = seen_by(query_in(row));
    if constexpr (has_seen) {
      if (range.first == range.end) return range;
      const KeyRange own = functor().seen(query(row));
      range.end = max(range.first, min(range.end, own.end));
      range.first = min(range.end, max(range.first, own.first));
    }
    return range;
  }

  /// Whether something other than those ranges may hide all keys from a query.
  __device__ __forceinline__ bool may_mask() const {
    return has_score || has_keeps || problem.bias;
  }

  /// Whether the top of what `adjust` gives is the top score, so that the exponent takes the scale.
  __device__ __forceinline__ bool folds_scale() const {
    return has_score ? !problem.bias : problem.folds_scale;
  }

  /// This head's place in the operands that have a row for each query.
  __device__ __forceinline__ int batch() const {
    return serves && args.serving.is_ragged ? 0 : entry;
  }

  /// A matrix of a tiled operand, or of a view.
  template <class Operand>
  static __device__ __forceinline__ auto of(const Operand& operand, int outer, int inner)
      -> decltype(operand.matrix(Coord{})) {
    return operand.matrix({outer, inner, 0, 0});
  }
  template <class View, class = decltype(&View::stride)>
  static __device__ __forceinline__ auto of(const View& view, int outer, int inner) {
    return last_axes(&view(outer, inner), view);
  }

  /// A row of `q` or of an output.
  template <class Operand>
  __device__ __forceinline__ auto line(const Operand& operand, unsigned row) const {
    return line(operand, row, batch(), first_query);
  }

  __device__ __forceinline__ auto bias_line(unsigned row) const {
    return line(*problem.bias, row, entry, 0);
  }

  /// A function from each of the entry's keys to its row of `k` or `v`, which has no data unless it
  /// is wanted and its page exists. What rows share is worked out once, as copies wait for the
  /// rest.
  template <class Operand> __device__ __forceinline__ auto key_lines(const Operand& operand) const {
    const auto& serving = args.serving;
    const bool is_paged = takes_pages && serving.pages, is_ragged = serves && serving.key_offsets;
    const auto matrix = of(operand, is_paged || is_ragged ? 0 : entry, key_head());
    const auto address = [](const void* pointer) { return reinterpret_cast<size_t>(pointer); };
    const size_t start = in_each_lane(address(matrix.data));
    const size_t row_bytes = matrix.row_stride * sizeof(*matrix.data);
    const size_t page_bytes =
        in_each_lane(address(of(operand, 1, 0).data) - address(of(operand, 0, 0).data));
    const uint32_t* const table = is_paged ? &(*serving.pages)(unsigned(entry), 0u) : nullptr;
    const Divisor size = Divisor::of(serving.page_size);
    const unsigned first = first_key, keys_each = is_paged ? size.value : 0;
    return [=, &serving](unsigned key, bool is_wanted = true) __attribute__((always_inline)) {
      const unsigned number = key / size, row = first + key - number * keys_each;
      const unsigned page = is_paged ? table[number * serving.pages->stride(1)] : 0;
      if constexpr (takes_pages) is_wanted &= page < serving.key_batch;
      auto line = row_of(matrix, 0);
      const size_t found = start + row * row_bytes + page * page_bytes;
      line.data = or_null(reinterpret_cast<decltype(line.data)>(found), is_wanted);
      return line;
    };
  }

 private:
  __device__ __forceinline__ Head(const Args& args, const Head& other)
      : args(args),
        problem(args.problem),
        entry(other.entry),
        index(other.index),
        keys(other.keys),
        reach(other.reach),
        first_query(other.first_query),
        own_queries(other.own_queries),
        first_key(other.first_key) {}

  template <class Operand>
  __device__ __forceinline__ auto line(const Operand& operand, unsigned row, int outer,
                                       int first) const {
    if constexpr (!serves) return row_of(of(operand, outer, index), row);
    return row_of(of(operand, outer, index * fan().value + row % fan()), first + row / fan());
  }

  template <class T>
  static __device__ __forceinline__ Line<T> row_of(const Matrix<T>& matrix, unsigned row) {
    return {&matrix(row, 0), int64_t(matrix.cols), matrix.col_stride};
  }

  template <class T, class View>
  static __device__ __forceinline__ Matrix<T> last_axes(T* first, const View& view) {
    return {first, view.shape(2), view.shape(3), view.stride(2), view.stride(3)};
  }
};

}  // namespace tilekit::skeletons::attention
