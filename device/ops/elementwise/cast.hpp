#include <tilekit/primitives.hpp>

template <class From, class To> struct Convert {
  // The skeleton narrows the result, in pairs where it can.
  __device__ auto operator()(From x) const {
    using namespace tilekit;
    using namespace primitives;
    if constexpr (is_integral<To> && !is_integral<From>) {
      // Out of range, C++ leaves the result to the platform.
      if (x != x) return To(0);
      return x <= From(lowest<To>())    ? lowest<To>()
             : x >= From(highest<To>()) ? highest<To>()
                                        : To(x);
    } else {
      return x;
    }
  }
};
