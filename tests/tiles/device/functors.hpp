// Functors for the built-in skeletons, of kinds that no built-in op has.
#include <tilekit/tilekit.hpp>

struct Narrowed {
  template <class Piece> __device__ auto operator()(const Piece& piece) const {
    return piece.values;
  }
};

struct AtLeast {
  template <class Piece> __device__ auto operator()(float least, const Piece& piece) const {
    return tilekit::map([=](float x) { return fmaxf(x, least); }, piece.values);
  }
};

struct PositiveSum {
  __device__ float identity() const { return 0; }
  __device__ float add(float sum, float x, size_t) const {
    assert(x > 0);
    return sum + x;
  }
  __device__ float merge(float a, float b) const { return a + b; }
  __device__ float finish(float sum, size_t) const {
    assert(sum > 0);
    return sum;
  }
};

struct SumAndSign {
  __device__ tilekit::Tuple<float, bool> operator()(float x, int y) const {
    return {x + y, x + y < 0};
  }
};

/// Composes maps `x * high + low` of 32 bits, which do not commute.
struct Affine {
  __device__ uint64_t identity() const { return uint64_t(1) << 32; }
  __device__ uint64_t operator()(uint64_t first, uint64_t second) const {
    const uint32_t factor = second >> 32;
    return (first >> 32) * factor << 32 | uint32_t(uint32_t(first) * factor + second);
  }
};

struct Above {
  __device__ bool operator()(float limit, float x) const { return x > limit; }
};

/// The gradients of `x * weight`, with no reduction along the row.
struct ScaleGradient {
  template <class Row>
  __device__ void operator()(const tilekit::Slice<float>& weight, Row& row) const {
    const auto dy = row.second();
    row.store(dy * row.per_column(weight) + row.third(), row.column_sums(dy * row.values(), dy));
  }
};
