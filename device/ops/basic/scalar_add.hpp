#include <tilekit/tilekit.hpp>

template <class T> struct Offset {
  __device__ T operator()(T scalar, T x) const { return tilekit::add(x, scalar); }
};
