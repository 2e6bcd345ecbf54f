#include <tilekit/tilekit.hpp>

template <class T> struct Between {
  using Value = tilekit::Wide<T>;

  __device__ Value operator()(Value x, Value low, Value high) const {
    return tilekit::Min{}(tilekit::Max{}(x, low), high);
  }
};
