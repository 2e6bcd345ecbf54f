#include <tilekit/select.hpp>

#include "counts.hpp"

/// A block counts a piece of the input. An integer is unsigned here, whatever its type.
template <class T> struct CountBins {
  static constexpr unsigned outside = ~0u;

  __device__ void operator()(const CountBinsArgs<T>& args) const {
    const size_t start = blockIdx.x * args.piece_len;
    const T* const x = args.x.data() + start;
    const unsigned len = min(args.piece_len, args.x.size() - start);
    const auto add = [&](unsigned bin, unsigned count) {
      if (bin != outside) atomicAdd(&args.counts[bin], int64_t(count));
    };
    // Bytes are counted by value, and binned once. With no copies, the bins do not fit shared
    // memory.
    const SharedCounts counts(sizeof(T) == 1 ? 256 : args.counts.size(), args.copies);
    visit_all(x, len, [&](T value) {
      if constexpr (sizeof(T) == 1) {
        counts.count(value);
      } else if (const unsigned bin = bin_of(args, value); args.copies == 0) {
        add(bin, 1);
      } else if (bin != outside) {
        counts.count(bin);
      }
    });
    if (args.copies == 0) return;
    counts.drain([&](unsigned which, unsigned total) {
      add(sizeof(T) == 1 ? bin_of(args, T(which)) : which, total);
    });
  }

  static __device__ __forceinline__ unsigned bin_of(const CountBinsArgs<T>& args, T value) {
    using tilekit::multiply_high;
    const unsigned bins = args.counts.size();
    if constexpr (tilekit::primitives::is_integral<T>) {
      const uint64_t place = T(value - args.bins.low), last = T(args.bins.high - args.bins.low);
      if (place > last) return outside;
      if (last == bins - 1) return place;
      // The estimate is at most one short: the bin is the last whose start is not past the value.
      const unsigned bin = unsigned(double(place) * args.bins.scale * (1 - 0x1p-48));
      const uint64_t next = bin + 1, start = next * last + next;
      const uint64_t start_high = multiply_high(next, last) + (start < next),
                     high = multiply_high(place, bins);
      return bin + (start_high < high || (start_high == high && start <= place * bins));
    } else {
      const tilekit::Wide<T> x = value, low = args.bins.low, high = args.bins.high;
      if (!(x >= low && (x < high || (x == high && args.bins.includes_high)))) return outside;
      if constexpr (sizeof(T) <= 4) {
        // Clear of a bin's edges, single precision gives the same.
        const float estimate = (x - low) * args.bins.quick_scale, whole = floorf(estimate);
        if (fabsf(estimate - whole - 0.5f) < args.bins.quick_margin) return unsigned(whole);
      }
      const double start = double(low) * args.bins.scale;
      const double bin =
          (double(x) * args.bins.scale - start) * bins / (double(high) * args.bins.scale - start);
      return min(unsigned(bin), bins - 1);
    }
  }
};
