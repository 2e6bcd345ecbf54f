#include <tilekit/primitives.hpp>

/// Both views have the fastest axis of a row first, and the axis over rows second.
template <class T> struct GatherRows {
  __device__ void operator()(const GatherRowsArgs<T>& args) const {
    using namespace tilekit;
    using namespace primitives;
    constexpr int N = max_pack_bytes / sizeof(T);
    for (const size_t task : grid_stride(args.tasks)) {
      const auto [index, pack] = divide(task, args.packs_per_line);
      const auto [row, within] = divide(index, args.lines_per_row);
      const uint64_t source = index_at(args, row);
      const bool is_valid = source < args.table.shape(1);
      if (!is_valid && pack == 0 && within == 0) atomicAdd(&args.bad_count[0], 1);

      const auto to = line_of(args.y, row, within);
      auto from = line_of(args.table, is_valid ? source : 0, within);
      if (!is_valid) from.len = 0;
      const int64_t first = int64_t(pack) * N - to.template lead<N>();
      to.store(first, from.template load<N>(first));
    }
  }

  /// A negative index becomes one past any table.
  static __device__ uint64_t index_at(const GatherRowsArgs<T>& args, size_t row) {
    const void* const indices = args.indices.data();
    if (args.index_type == DataType::I32) return static_cast<const int32_t*>(indices)[row];
    if (args.index_type == DataType::U32) return static_cast<const uint32_t*>(indices)[row];
    return static_cast<const int64_t*>(indices)[row];
  }

  template <class View>
  static __device__ auto line_of(const View& view, size_t row, size_t within) {
    auto found = tilekit::line(view, 0);
    found.data += int64_t(row) * view.stride(1) +
                  tilekit::primitives::offset_of(view, 2, view.rank(), within);
    return found;
  }
};
