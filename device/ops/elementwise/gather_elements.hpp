#include <tilekit/primitives.hpp>

template <class T, class I> struct Pick {
  __device__ void operator()(const PickArgs<T, I>& args) const {
    for (size_t left : tilekit::grid_stride(args.y.size())) {
      int64_t to = 0, at = 0, from = 0;
      bool is_repeat = false;
#pragma unroll 1
      for (int axis = args.y.rank() - 1; axis >= 0; --axis) {
        const auto split = tilekit::primitives::divide(left, args.y.shape(axis));
        const int64_t place = split.remainder;
        to += place * args.y.stride(axis), at += place * args.indices.stride(axis);
        if (axis != int(args.axis)) from += place * args.x.stride(axis);
        is_repeat |= place > 0 && args.indices.stride(axis) == 0;
        left = split.quotient;
      }
      const I index = args.indices.data()[at];
      T value = 0;
      if (index < args.limit) {
        value = args.x.data()[from + int64_t(index) * args.x.stride(args.axis)];
      } else if (!is_repeat) {
        atomicAdd(&args.bad_count[0], 1);
      }
      args.y.data()[to] = value;
    }
  }
};
