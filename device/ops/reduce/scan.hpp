#include <tilekit/primitives.hpp>

template <class T> struct RunningSum : tilekit::Sum {
  using Carry = tilekit::primitives::conditional_t<tilekit::primitives::is_integral<T>, T, double>;

  __device__ tilekit::Wide<T> identity() const { return 0; }
};
