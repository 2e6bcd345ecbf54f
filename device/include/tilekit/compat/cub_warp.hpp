// Stands for CUB's operators, and its reductions and scans of a warp.
#pragma once

#include "thread_place.hpp"

#define CUB_VERSION 200700
#define TILEKIT_WORD __device__ __forceinline__

namespace cub {

struct Sum {
  template <class A, class B> TILEKIT_WORD auto operator()(const A& a, const B& b) const {
    return a + b;
  }
};
struct Max {
  template <class A, class B> TILEKIT_WORD auto operator()(const A& a, const B& b) const {
    return b > a ? b : a;
  }
};
struct Min {
  template <class A, class B> TILEKIT_WORD auto operator()(const A& a, const B& b) const {
    return b < a ? b : a;
  }
};

template <class K, class V> struct KeyValuePair {
  using Key = K;
  using Value = V;

  Key key;
  Value value;

  KeyValuePair() = default;
  TILEKIT_WORD KeyValuePair(const Key& key, const Value& value) : key(key), value(value) {}
};

struct ArgMax {
  template <class Pair> TILEKIT_WORD Pair operator()(const Pair& a, const Pair& b) const {
    return b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};
struct ArgMin {
  template <class Pair> TILEKIT_WORD Pair operator()(const Pair& a, const Pair& b) const {
    return b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};

/// Only the first lane gets the result.
template <class T, int Lanes = 32, int = 0> struct WarpReduce {
  static_assert(Lanes > 0 && Lanes <= tilekit::wave_size,
                "a warp has more lanes than this target's");

  struct TempStorage {};

  TILEKIT_WORD WarpReduce(TempStorage&) {}

  template <class Op> TILEKIT_WORD T Reduce(T value, Op op, int valid = Lanes) const {
    const auto lanes = tilekit::detail::compat::own_run(Lanes);
    return lanes.reduce_to_first(value, op, min(valid, lanes.size()));
  }
  TILEKIT_WORD T Sum(T value, int valid = Lanes) const { return Reduce(value, cub::Sum{}, valid); }
  TILEKIT_WORD T Max(T value, int valid = Lanes) const { return Reduce(value, cub::Max{}, valid); }
  TILEKIT_WORD T Min(T value, int valid = Lanes) const { return Reduce(value, cub::Min{}, valid); }
};

template <class T, int Lanes = 32, int = 0> class WarpScan {
  static_assert(Lanes > 0 && Lanes <= tilekit::wave_size,
                "a warp has more lanes than this target's");

 public:
  struct TempStorage {};

  TILEKIT_WORD WarpScan(TempStorage&) : lanes_(tilekit::detail::compat::own_run(Lanes)) {}

  template <class Op> TILEKIT_WORD void InclusiveScan(T value, T& out, Op op) const {
    out = lanes_.scan(value, op);
  }
  template <class Op> TILEKIT_WORD void InclusiveScan(T value, T& out, Op op, T& total) const {
    InclusiveScan(value, out, op), total = Broadcast(out, lanes_.size() - 1);
  }
  template <class Op>
  TILEKIT_WORD void ExclusiveScan(T value, T& out, T first, Op op, T& total) const {
    InclusiveScan(value, value, op, total);
    const T before = lanes_.from(lanes_.rank() - 1, value);
    out = lanes_.rank() == 0 ? first : T(op(first, before));
  }
  template <class Op> TILEKIT_WORD void ExclusiveScan(T value, T& out, T first, Op op) const {
    T total;
    ExclusiveScan(value, out, first, op, total);
  }
  /// The first lane's result is undefined.
  template <class Op> TILEKIT_WORD void ExclusiveScan(T value, T& out, Op op) const {
    out = lanes_.from(lanes_.rank() - 1, lanes_.scan(value, op));
  }
  template <class... Total> TILEKIT_WORD void InclusiveSum(T value, T& out, Total&... total) const {
    InclusiveScan(value, out, cub::Sum{}, total...);
  }
  template <class... Total> TILEKIT_WORD void ExclusiveSum(T value, T& out, Total&... total) const {
    ExclusiveScan(value, out, T{}, cub::Sum{}, total...);
  }
  TILEKIT_WORD T Broadcast(T value, unsigned lane) const { return lanes_.from(lane, value); }

 private:
  tilekit::detail::LaneSet lanes_;
};

}  // namespace cub

#undef TILEKIT_WORD
