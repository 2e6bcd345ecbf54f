#include <tilekit/tilekit.hpp>

template <class T> struct Product {
  __device__ T operator()(T a, T b) const { return tilekit::multiply(a, b); }
};
