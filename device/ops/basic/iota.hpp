#include <tilekit/primitives.hpp>

template <class T> struct Ramp {
  __device__ T operator()(const RampArgs<T>& args, tilekit::Position at) const {
    if constexpr (tilekit::primitives::is_integral<T>) {
      return tilekit::add(args.start, tilekit::multiply(T(at.index), args.step));
    } else {
      // A float holds indices only up to 2^24.
      return T(fma(double(int64_t(at.index)), double(args.step), double(args.start)));
    }
  }
};
