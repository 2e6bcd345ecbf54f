// Max and average pooling. A thread has `len` channels of one output, which lie in an aligned pack
// if they are several.
#include "taps.hpp"

template <class T, unsigned InPacks> struct PoolWindows {
  static constexpr int len = InPacks ? tilekit::max_pack_bytes / sizeof(T) : 1;
  using Value = tilekit::Wide<T>;
  using Values = tilekit::Pack<Value, len>;

  __device__ void operator()(const PoolWindowsArgs<T>& args) const {
    using namespace tilekit;
    using namespace primitives;
    if (thread_index() >= args.tasks) return;
    // Neighbouring threads take neighbours in memory.
    const size_t packs = args.y.shape(4) / len, pixels = args.pixels;
    const auto split = divide(thread_index(), args.channels_are_inner ? packs : pixels);
    const auto rest = divide(split.quotient, args.channels_are_inner ? pixels : packs);
    const unsigned pixel = args.channels_are_inner ? rest.remainder : split.remainder;
    const size_t image = rest.quotient,
                 channel = len * (args.channels_are_inner ? split.remainder : rest.remainder);
    const Divisor height = Divisor::of(args.axes[1].outputs),
                  width = Divisor::of(args.axes[2].outputs);
    const unsigned z = pixel / width / height, y = pixel / width % height, x = pixel % width;
    const Taps deep(args.axes[0], z), down(args.axes[1], y), across(args.axes[2], x);

    // Calls `visit(values, index)` in row-major order.
    const T* const first = &args.x(image, 0, 0, 0, channel);
    const auto each_tap = [&](const auto& visit) __attribute__((always_inline)) {
#pragma unroll 1
      for (int i = deep.first; i < deep.end; ++i) {
#pragma unroll 1
        for (int j = down.first; j < down.end; ++j) {
          const int64_t layer = deep.start + i * args.axes[0].dilation,
                        row = down.start + j * args.axes[1].dilation;
          const T* const line = first + layer * args.x.stride(1) + row * args.x.stride(2);
          const int64_t before = (layer * args.axes[1].len + row) * args.axes[2].len;
#pragma unroll 3
          for (int k = across.first; k < across.end; ++k) {
            const int col = across.start + k * args.axes[2].dilation;
            visit(cast<Value>(load_pack<len>(line + col * args.x.stride(3))), before + col);
          }
        }
      }
    };

    auto results = map([](Value) { return lowest<Value>(); }, Values{});
    if (args.is_average) {
      // What each addition drops is kept, as a window may be a whole image.
      Values dropped = results = {};
      each_tap([&](const Values& values, int64_t) {
#pragma unroll
        for (int i = 0; i < len; ++i) {
          const Value term = values[i] + dropped[i], sum = results[i] + term;
          dropped[i] = isfinite(sum) ? term - (sum - results[i]) : 0, results[i] = sum;
        }
      });
      const auto counted = [&](int axis, unsigned output, Taps inside) {
        const auto& own = args.axes[axis];
        return Value(
            (args.counts_padding ? Taps(own, output, -own.before, own.len + own.after) : inside)
                .count());
      };
      const Value count = counted(0, z, deep) * counted(1, y, down) * counted(2, x, across);
      results = map([=](Value sum) { return sum / count; }, results);
    } else if (!InPacks && args.indices) {
      int64_t found = -1;
      Value& most = results[0];
      each_tap([&](const Values& values, int64_t index) {
        const bool wins = found < 0 || (most == most && !(values[0] <= most));
        found = wins ? index : found, most = Max{}(most, values[0]);
      });
      (*args.indices)(image, z, y, x, channel) = found;
    } else {
      each_tap([&](const Values& values, int64_t) { results = map(Max{}, results, values); });
    }
    store_pack(&args.y(image, z, y, x, channel), cast<T>(results));
  }
};
