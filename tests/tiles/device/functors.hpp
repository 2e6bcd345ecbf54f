// Functors for the built-in skeletons, of kinds that no built-in op has.
#include <tilekit/tilekit.hpp>

struct Narrowed {
  template <class Piece> __device__ auto operator()(const Piece& piece) const {
    return piece.values;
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
