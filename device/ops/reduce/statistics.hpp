// Products, norms and moments. `Room` is for Rust, which sizes the accumulator by it.
#include <tilekit/primitives.hpp>

template <class T, class Out> struct Multiplied {
  using Value = tilekit::Wide<T>;

  __device__ Value identity() const { return 1; }
  __device__ Value add(Value product, Value x, size_t) const { return merge(product, x); }
  __device__ Value merge(Value a, Value b) const { return tilekit::multiply(a, b); }
  __device__ Value finish(Value product, size_t) const { return product; }
};

/// Squares may overflow or underflow though their root cannot, so scaled ones go beside them.
template <class T, class Out, class Room> struct Length {
  using Value = tilekit::Wide<T>;
  struct Sums {
    Value plain, shrunk, grown;
  };
  static constexpr Value unit = Value(sizeof(Value) == 8 ? 0x1p600 : 0x1p90);
  /// Above it, what underflowed is below the sum's last place.
  static constexpr Value tiny = Value(sizeof(Value) == 8 ? 0x1p-900 : 0x1p-70);
  uint8_t is_l2;

  __device__ Sums identity() const { return {0, 0, 0}; }
  __device__ Sums add(Sums sums, Value x, size_t) const {
    using tilekit::primitives::multiply_add;
    const Value size = fabs(x), shrunk = x * (1 / unit), grown = x * unit;
    return {multiply_add(size, is_l2 ? size : 1, sums.plain),
            multiply_add(shrunk, shrunk, sums.shrunk), multiply_add(grown, grown, sums.grown)};
  }
  __device__ Sums merge(Sums a, Sums b) const {
    return {a.plain + b.plain, a.shrunk + b.shrunk, a.grown + b.grown};
  }
  __device__ Value finish(Sums sums, size_t) const {
    const bool is_huge = isinf(sums.plain), is_tiny = sums.plain < tiny;
    const Value root = sqrt(is_huge ? sums.shrunk : is_tiny ? sums.grown : sums.plain);
    return is_l2 ? root * (is_huge ? unit : is_tiny ? 1 / unit : 1) : sums.plain;
  }
};

/// The greatest element is kept out of the sum, so that the others' digits survive beside its 1.
template <class T, class Out, class Room> struct LogOfTotal {
  using Value = tilekit::Wide<T>;
  struct Sums {
    /// `rest` is over `exp(greatest)`.
    Value greatest, rest;
  };

  __device__ Sums identity() const { return {-INFINITY, 0}; }
  __device__ Sums add(Sums sums, Value x, size_t) const { return merge(sums, {x, 0}); }
  __device__ Sums merge(Sums a, Sums b) const {
    // Of two equal infinities the gap is NaN, and the rest does not matter.
    const Value gap = a.greatest - b.greatest, low = gap > 0 ? b.rest : a.rest;
    const Value ratio = gap == gap ? exp(-fabs(gap)) : 0;
    return {tilekit::Max{}(a.greatest, b.greatest),
            tilekit::primitives::multiply_add(low + 1, ratio, gap > 0 ? a.rest : b.rest)};
  }
  __device__ Value finish(Sums sums, size_t) const { return sums.greatest + log1p(sums.rest); }
};

/// Welford's and Chan's updates, about the first element, so that a large mean costs no digits.
/// They are of quarters, whose differences cannot overflow, and a scaled sum goes beside the plain
/// one.
template <class T, class Out, class Room> struct Spread {
  using Value = tilekit::Wide<T>;
  struct Moments {
    /// `mean` is from `origin`.
    Value count, origin, mean, squares, shrunk;
  };
  static constexpr Value unit = 0x1p-40f;
  size_t correction;

  static __device__ __forceinline__ Value over(Value top, Value count) {
    // As constants, the counts of a batch would each hold a register.
    if constexpr (sizeof(Value) == 4) return __fdividef(top, tilekit::primitives::afresh(count));
    return top / count;
  }

  __device__ Moments identity() const { return {0, 0, 0, 0, 0}; }
  __device__ Moments add(Moments a, Value x, size_t) const {
    using tilekit::primitives::multiply_add;
    const Value origin = a.count == 0 ? x / 4 : a.origin, gap = x / 4 - origin - a.mean;
    const Value step = over(gap, a.count + 1), rest = gap - step;
    return {a.count + 1, origin, a.mean + step, multiply_add(gap, rest, a.squares),
            multiply_add(gap * unit, rest * unit, a.shrunk)};
  }
  __device__ Moments merge(Moments a, Moments b) const {
    const Value count = a.count + b.count, share = b.count == 0 ? 0 : over(b.count, count);
    const Value origin = a.count == 0 ? b.origin : a.origin, weight = share * a.count;
    const Value gap = b.count == 0 ? 0 : (b.origin - origin) + (b.mean - a.mean);
    return {count, origin, a.mean + gap * share, a.squares + b.squares + gap * (gap * weight),
            a.shrunk + b.shrunk + gap * unit * (gap * unit * weight)};
  }
  __device__ Value finish(Moments all, size_t count) const {
    const bool is_huge = isinf(all.squares);
    const Value mean =
        (is_huge ? all.shrunk : all.squares) / Value(count > correction ? count - correction : 0);
    return mean * (is_huge ? 16 / (unit * unit) : 16);
  }
};

/// Whether some element is not the identity.
template <class T, class Out> struct Quantifier {
  uint8_t is_all;

  __device__ unsigned identity() const { return 0; }
  __device__ unsigned add(unsigned found, bool x, size_t) const { return found | (x ^ is_all); }
  __device__ unsigned merge(unsigned a, unsigned b) const { return a | b; }
  __device__ bool finish(unsigned found, size_t) const { return found != is_all; }
};
