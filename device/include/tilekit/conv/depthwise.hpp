// Convolution with one filter for each channel, which has no product for the tensor cores. A thread
// has a pack of the channels of a few neighbouring pixels, which share each tap's weights.
#pragma once

#include "../gemm/epilogue.hpp"
#include "../primitives.hpp"

namespace tilekit::skeletons::conv {

using namespace primitives;

/// `x` and `c` are `[images, height, width, channels]`, and `weights` is `[height, width,
/// channels]`. The inputs are in whole packs.
template <class Epilogue> struct Depthwise {
  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    using T = typename decltype(args.x)::Element;
    using O = typename decltype(args.c)::Element;
    constexpr int len = max_pack_bytes / sizeof(T), pixels = DEPTHWISE_RUN;
    const auto place = divide(thread_index(), args.x.shape(3) / len);
    if (place.quotient >= args.runs) return;
    const auto &down = args.axes[0], &across = args.axes[1];
    const Divisor height = Divisor::of(down.outputs), runs = Divisor::of(args.runs_a_line);
    const unsigned run = place.quotient, line = run / runs, first = run % runs * pixels;
    const unsigned image = line / height, down_at = line % height, channel = place.remainder * len;
    const int64_t pitch = args.x.stride(2), apart = unhoisted(across.stride * pitch);
    Pack<Wide<T>, len> sums[pixels] = {};
#pragma unroll 1
    for (int row = 0; row < down.kernel; ++row) {
      // The padding is multiplied too, as in the other variants, where a weight may be infinite.
      const int at = int(down_at) * down.stride - down.before + row * down.dilation;
      const unsigned width = unsigned(at) < unsigned(down.len) ? across.len : 0;
      int col = int(first) * across.stride - across.before;
      const T* x = &args.x(image, width ? at : 0) + col * pitch + channel;
      const T* weights = &args.weights(row) + channel;
#pragma unroll 1
      for (int tap = 0; tap < across.kernel; ++tap) {
        const auto factors = cast<Wide<T>>(load_pack<len>(weights));
        uint4 words[pixels] = {};
#pragma unroll
        for (int i = 0; i < pixels; ++i) {
          if (unsigned(col + i * across.stride) >= width) continue;
          words[i] = bit_cast<uint4>(load_pack<len>(x + i * apart));
        }
#pragma unroll
        for (int i = 0; i < pixels; ++i) {
          sums[i] = map([](Wide<T> a, Wide<T> b, Wide<T> sum) { return multiply_add(a, b, sum); },
                        cast<Wide<T>>(bit_cast<Pack<T, len>>(words[i])), factors, sums[i]);
        }
        col += across.dilation, x += across.dilation * pitch, weights += args.weights.stride(1);
      }
    }
    // The host refuses an epilogue that changes the width.
    if constexpr (sizeof(T) == sizeof(O)) {
      // The sums move up, so that the epilogue's code is there once.
#pragma unroll 1
      for (int pixel = 0; pixel < pixels; ++pixel) {
        const Args& own = reloaded(args);
        const Matrix<O> c{&own.c(image, down_at), own.c.shape(2), own.c.shape(3), own.c.stride(2),
                          own.c.stride(3)};
        if (first + pixel < c.rows) {
          gemm::finish_pack<Epilogue>(own.functor, cast<Wide<O>>(sums[0]), c, line, first + pixel,
                                      channel);
        }
#pragma unroll
        for (int i = 1; i < pixels; ++i) sums[i - 1] = sums[i];
      }
    }
  }
};

}  // namespace tilekit::skeletons::conv
