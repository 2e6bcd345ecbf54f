#include <tilekit/tilekit.hpp>

template <class T> struct Either {
  __device__ T operator()(uint8_t condition, T a, T b) const { return condition ? a : b; }
};
