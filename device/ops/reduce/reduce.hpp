#include <tilekit/primitives.hpp>

template <class T, class Out, class Room> struct Total {
  using Sum = tilekit::Wide<Out>;

  __device__ Sum identity() const { return 0; }
  __device__ Sum add(Sum sum, tilekit::Wide<T> x, size_t) const { return merge(sum, Sum(x)); }
  __device__ Sum merge(Sum a, Sum b) const { return tilekit::add(a, b); }
  __device__ Sum finish(Sum sum, size_t) const { return sum; }
};

/// The sum of huge numbers may overflow though their mean cannot, so a scaled one goes beside it.
template <class T, class Out, class Room> struct Average {
  using Value = tilekit::Wide<T>;
  struct Sums {
    Value plain, scaled;
  };
  static constexpr Value unit = 0x1p-64f;

  __device__ Sums identity() const { return {0, 0}; }
  __device__ Sums add(Sums sums, Value x, size_t) const { return merge(sums, {x, x * unit}); }
  __device__ Sums merge(Sums a, Sums b) const { return {a.plain + b.plain, a.scaled + b.scaled}; }
  __device__ Value finish(Sums sums, size_t count) const {
    const bool is_scaled = !isfinite(sums.plain);
    const Value mean = (is_scaled ? sums.scaled : sums.plain) / Value(count);
    if (!is_scaled || !isfinite(mean)) return mean;
    // Rounding may have taken it past the greatest number.
    constexpr Value greatest = Value(sizeof(Value) == 8 ? 0x1.fffffffffffffp1023 : 0x1.fffffep127);
    return copysign(fmin(fabs(mean) * (1 / unit), greatest), mean);
  }
};

/// Reverses the order of numbers if asked to, so that one kernel finds either extreme.
template <class T> __device__ __forceinline__ T mirrored(T x, bool reverse) {
  if constexpr (tilekit::primitives::is_integral<T>) {
    return x ^ (reverse ? T(~T(0)) : T(0));
  } else {
    return x * (reverse ? T(-1) : T(1));
  }
}

template <class T, class Out> struct Extreme {
  using Key = tilekit::Wide<T>;
  /// As a `bool`, clang would keep it on an AMD card's stack.
  uint8_t is_min;

  __device__ Key identity() const { return tilekit::lowest<Key>(); }
  __device__ Key add(Key best, Key x, size_t) const { return merge(best, mirrored(x, is_min)); }
  __device__ Key merge(Key a, Key b) const { return tilekit::Max{}(a, b); }
  __device__ Key finish(Key best, size_t) const { return mirrored(best, is_min); }
};

template <class T, class Out> struct PlaceOfExtreme {
  using Key = tilekit::Wide<T>;
  struct Best {
    size_t index;
    /// clang 15 would keep the padding after a byte on the stack.
    decltype(+Key()) key;
  };
  uint8_t is_min;

  /// A NaN beats every number.
  static __device__ bool beats(Key a, Key b) { return !(a <= b) && b == b; }

  // If nothing beats it, all elements are equal and the first is the answer.
  __device__ Best identity() const { return {0, tilekit::lowest<Key>()}; }
  __device__ Best add(Best best, Key x, size_t index) const {
    x = mirrored(x, is_min);
    return beats(x, best.key) ? Best{index, x} : best;
  }
  __device__ Best merge(Best a, Best b) const {
    const bool is_b = beats(b.key, a.key) || (!beats(a.key, b.key) && b.index < a.index);
    return {is_b ? b.index : a.index, is_b ? b.key : a.key};
  }
  __device__ size_t finish(Best best, size_t) const { return best.index; }
};
