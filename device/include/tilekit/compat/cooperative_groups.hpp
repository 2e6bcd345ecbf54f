// Stands for cooperative_groups.h, with its reductions and scans.
#pragma once

#include "grid_barrier.hpp"

#define TILEKIT_WORD __device__ __forceinline__

namespace cooperative_groups {

/// A block, or lanes of one wave.
class thread_group {
 public:
  /// No lanes stand for the block.
  TILEKIT_WORD explicit thread_group(tilekit::detail::LaneSet lanes) : lanes_(lanes) {}

  TILEKIT_WORD unsigned thread_rank() const {
    return is_block() ? tilekit::detail::compat::thread_rank() : lanes_.rank();
  }
  TILEKIT_WORD unsigned num_threads() const {
    return is_block() ? tilekit::detail::compat::block_threads() : lanes_.size();
  }
  TILEKIT_WORD unsigned size() const { return num_threads(); }
  TILEKIT_WORD void sync() const { is_block() ? __syncthreads() : __syncwarp(lanes_.mask); }

  TILEKIT_WORD tilekit::detail::LaneSet __lanes() const { return lanes_; }

  /// This thread's run of so many.
  TILEKIT_WORD tilekit::detail::LaneSet __run(unsigned len) const {
    if (is_block()) return tilekit::detail::compat::own_run(len);
    const int first = lanes_.rank() / len * len, last = min(first + int(len), lanes_.size()) - 1;
    const int start = lanes_.lane_of(first);
    return {lanes_.mask & lanes_.run(start, lanes_.lane_of(last) - start + 1).mask};
  }

 private:
  TILEKIT_WORD bool is_block() const { return lanes_.mask == 0; }

  tilekit::detail::LaneSet lanes_;
};

struct thread_block : thread_group {
  TILEKIT_WORD thread_block() : thread_group({0}) {}

  static TILEKIT_WORD unsigned thread_rank() { return tilekit::detail::compat::thread_rank(); }
  static TILEKIT_WORD unsigned num_threads() { return tilekit::detail::compat::block_threads(); }
  static TILEKIT_WORD unsigned size() { return num_threads(); }
  static TILEKIT_WORD void sync() { __syncthreads(); }
  static TILEKIT_WORD dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
  static TILEKIT_WORD dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
  static TILEKIT_WORD dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
  static TILEKIT_WORD dim3 group_dim() { return dim_threads(); }
};

struct grid_group {
  using Count = unsigned long long;

  static TILEKIT_WORD Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  static TILEKIT_WORD Count block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + Count(gridDim.y) * blockIdx.z);
  }
  static TILEKIT_WORD Count num_threads() { return num_blocks() * thread_block::size(); }
  static TILEKIT_WORD Count size() { return num_threads(); }
  static TILEKIT_WORD Count thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static TILEKIT_WORD dim3 block_index() { return thread_block::group_index(); }
  static TILEKIT_WORD dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
  static TILEKIT_WORD dim3 group_dim() { return dim_blocks(); }
#ifdef TILEKIT_PLATFORM_CUDA
  template <bool HasHeaders = false> static TILEKIT_WORD bool is_valid() {
    return tilekit::detail::compat::is_cooperative<HasHeaders>();
  }
  template <bool HasHeaders = false> static TILEKIT_WORD void sync() { is_valid<HasHeaders>(); }
#else
  static TILEKIT_WORD bool is_valid() { return tilekit::detail::compat::is_cooperative(); }
  static TILEKIT_WORD void sync() { tilekit::detail::compat::sync_grid(); }
#endif
};

/// Lanes of one wave, which are one of `count` such groups of their parent's.
class coalesced_group : public thread_group {
  using Mask = tilekit::LaneMask;

 public:
  TILEKIT_WORD coalesced_group(tilekit::detail::LaneSet lanes, unsigned rank = 0,
                               unsigned count = 1)
      : thread_group(lanes), rank_(rank), count_(count) {}

  TILEKIT_WORD unsigned thread_rank() const { return __lanes().rank(); }
  TILEKIT_WORD unsigned meta_group_rank() const { return rank_; }
  TILEKIT_WORD unsigned meta_group_size() const { return count_; }
  TILEKIT_WORD void sync() const { __syncwarp(__lanes().mask); }

  template <class T> TILEKIT_WORD T shfl(T value, int source) const {
    return __lanes().from(unsigned(source) % size(), value);
  }
  template <class T> TILEKIT_WORD T shfl_up(T value, int delta) const {
    return __lanes().from(thread_rank() - delta, value);
  }
  template <class T> TILEKIT_WORD T shfl_down(T value, int delta) const {
    return __lanes().from(thread_rank() + delta, value);
  }
  TILEKIT_WORD int any(int predicate) const {
    return tilekit::detail::ballot_among(__lanes().mask, predicate) != 0;
  }
  TILEKIT_WORD int all(int predicate) const { return !any(!predicate); }
  TILEKIT_WORD Mask ballot(int predicate) const {
    return __lanes().by_rank(tilekit::detail::ballot_among(__lanes().mask, predicate));
  }
  template <class T> TILEKIT_WORD Mask match_any(T value) const {
    return __lanes().by_rank(tilekit::detail::match_among(__lanes().mask, value));
  }
  template <class T> TILEKIT_WORD Mask match_all(T value, int& is_same) const {
    const Mask same = match_any(value);
    is_same = __popcll(same) == int(size());
    return is_same ? same : 0;
  }

 private:
  unsigned rank_, count_;
};

template <unsigned Size, class Parent = void> struct thread_block_tile : coalesced_group {
  static_assert(Size > 0 && (Size & (Size - 1)) == 0 && Size <= tilekit::wave_size,
                "a tile is a power of two of lanes of one wave; for more, use the block");

  TILEKIT_WORD explicit thread_block_tile(const thread_group& parent)
      : coalesced_group(tilekit::detail::compat::own_run(Size), parent.thread_rank() / Size,
                        (parent.size() + Size - 1) / Size) {}
  template <class Other>
  TILEKIT_WORD thread_block_tile(const thread_block_tile<Size, Other>& other)
      : coalesced_group(other) {}

  static TILEKIT_WORD constexpr unsigned num_threads() { return Size; }
  static TILEKIT_WORD constexpr unsigned size() { return Size; }
  static TILEKIT_WORD unsigned thread_rank() { return tilekit::lane_id() % Size; }

  template <class T> TILEKIT_WORD T shfl(T value, int source) const {
    return from(unsigned(source) % Size, value);
  }
  template <class T> TILEKIT_WORD T shfl_up(T value, unsigned delta) const {
    return from(thread_rank() - delta, value);
  }
  template <class T> TILEKIT_WORD T shfl_down(T value, unsigned delta) const {
    return from(thread_rank() + delta, value);
  }
  template <class T> TILEKIT_WORD T shfl_xor(T value, unsigned flip) const {
    return from(thread_rank() ^ flip, value);
  }

 private:
  template <class T> TILEKIT_WORD T from(unsigned rank, const T& value) const {
    const int lane = tilekit::lane_id();
    return tilekit::detail::shuffle_among(__lanes().mask, value,
                                          rank < Size ? lane - thread_rank() + rank : lane);
  }
};

TILEKIT_WORD thread_block this_thread_block() { return {}; }
TILEKIT_WORD grid_group this_grid() { return {}; }
TILEKIT_WORD thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_block()); }
TILEKIT_WORD coalesced_group coalesced_threads() {
  return tilekit::detail::LaneSet{__activemask()};
}

template <unsigned Size, class Parent>
TILEKIT_WORD thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

TILEKIT_WORD coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  assert(size > 0 && (size & (size - 1)) == 0 && size <= tilekit::wave_size);
  return {parent.__run(size), parent.thread_rank() / size, (parent.size() + size - 1) / size};
}

template <class Label>
TILEKIT_WORD coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  using namespace tilekit::detail;
  const tilekit::LaneMask all = parent.__lanes().mask, own = match_among(all, label);
  const LaneSet leaders{ballot_among(all, first_lane(own) == tilekit::lane_id())};
  return {{own}, unsigned(__popcll(leaders.mask & ((own & -own) - 1))), unsigned(leaders.size())};
}

TILEKIT_WORD coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  const tilekit::LaneMask all = parent.__lanes().mask,
                          ayes = tilekit::detail::ballot_among(all, predicate);
  const bool is_split = ayes != 0 && ayes != all;
  return {{predicate ? ayes : all & ~ayes}, is_split && predicate, 1u + is_split};
}

template <class Group> TILEKIT_WORD void sync(const Group& group) { group.sync(); }
template <class Group> TILEKIT_WORD auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <class Group> TILEKIT_WORD auto group_size(const Group& group) { return group.size(); }

#define TILEKIT_OPERATOR(name, result)                           \
  template <class T> struct name {                               \
    TILEKIT_WORD T operator()(T a, T b) const { return result; } \
  };
TILEKIT_OPERATOR(plus, a + b)
TILEKIT_OPERATOR(less, b < a ? b : a)
TILEKIT_OPERATOR(greater, a < b ? b : a)
TILEKIT_OPERATOR(bit_and, a& b)
TILEKIT_OPERATOR(bit_or, a | b)
TILEKIT_OPERATOR(bit_xor, a ^ b)
#undef TILEKIT_OPERATOR

template <class T, class Op>
TILEKIT_WORD auto reduce(const coalesced_group& group, T value, Op op) {
  return group.__lanes().reduce(decltype(op(value, value))(value), op);
}

template <unsigned Size, class Parent, class T, class Op>
TILEKIT_WORD auto reduce(const thread_block_tile<Size, Parent>& tile, T value, Op op) {
  decltype(op(value, value)) total = value;
#pragma unroll
  for (unsigned flip = Size / 2; flip > 0; flip /= 2) total = op(total, tile.shfl_xor(total, flip));
  return total;
}

template <class T, class Op = plus<T>>
TILEKIT_WORD auto inclusive_scan(const coalesced_group& group, T value, Op op = {}) {
  return group.__lanes().scan(decltype(op(value, value))(value), op);
}

template <class T, class Op = plus<T>>
TILEKIT_WORD auto exclusive_scan(const coalesced_group& group, T value, Op op = {}) {
  const auto before = group.shfl_up(inclusive_scan(group, value, op), 1);
  return group.thread_rank() == 0 ? decltype(before){} : before;
}

}  // namespace cooperative_groups

#undef TILEKIT_WORD
