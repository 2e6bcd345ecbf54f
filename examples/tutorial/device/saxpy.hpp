#include <tilekit/tilekit.hpp>

template <class T> struct Saxpy {
  __device__ T operator()(float a, T x, T y) const { return T(a * float(x) + float(y)); }
};
