#include <tilekit/tilekit.hpp>

template <class T> struct VectorAdd {
  __device__ void operator()(const VectorAddArgs<T>& args) const {
    const auto sum = [](tilekit::Position, T a, T b) { return tilekit::add(a, b); };
    tilekit::map(args.c, sum, args.a, args.b);
  }
};
