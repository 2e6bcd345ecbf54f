#include <tilekit/tilekit.hpp>

template <class T> struct Constant {
  __device__ T operator()(T value) const { return value; }
};
