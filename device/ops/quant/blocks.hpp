// Quantizing and dequantizing at any grain and any strides. Each view has the row's axis first.
#pragma once

#include "codes.hpp"

/// A thread's run of columns, which it takes in some rows of its block's band.
struct Strip {
  static constexpr int len = STRIP_COLS;
  using Values = tilekit::Pack<float, len>;

  const StripPlan& plan;
  size_t col, top;

  __device__ __forceinline__ explicit Strip(const StripPlan& plan) : plan(plan) {
    const auto place = tilekit::primitives::divide(blockIdx.x, plan.across);
    col = (place.remainder * blockDim.x + threadIdx.x) * len;
    top = place.quotient * plan.turns * blockDim.y + threadIdx.y;
  }

  __device__ __forceinline__ Strip(const StripPlan& plan, const Strip& other)
      : plan(plan), col(tilekit::primitives::unhoisted(other.col)), top(other.top) {}

  __device__ __forceinline__ size_t row(unsigned turn) const { return top + turn * blockDim.y; }
  __device__ __forceinline__ bool holds(size_t row) const {
    return row < plan.rows && col < plan.cols;
  }

  /// The row of scales for a row, and the column of them for the run's `i`th.
  __device__ __forceinline__ size_t scale_row(size_t row) const {
    return tilekit::primitives::divide(row, plan.grain[0]).quotient;
  }
  __device__ __forceinline__ size_t scale_col(int i) const {
    return tilekit::primitives::divide(min(col + i, plan.cols - 1), plan.grain[1]).quotient;
  }

  /// For a loop over the run that stays rolled.
  static __device__ __forceinline__ void rotate(Values& values, float last) {
#pragma unroll
    for (int i = 1; i < len; ++i) values[i - 1] = values[i];
    values[len - 1] = last;
  }

  /// `function(value, scale)` at each column. What depends on a shared scale is worked out once.
  template <class Function>
  __device__ __forceinline__ Values with_scales(Values values, const tilekit::View<float>& scales,
                                                size_t row, const Function& function) const {
    const size_t own = scale_row(row);
    if (plan.lanes > 0) {
      const float scale = scales(own, scale_col(0));
      return map([&](float x) { return function(x, scale); }, values);
    }
#pragma unroll 1
    for (int i = 0; i < len; ++i) rotate(values, function(values[0], scales(own, scale_col(i))));
    return values;
  }

  /// A row's elements, with zeros past its end.
  template <class T>
  __device__ __forceinline__ Values load(const tilekit::Line<const T>& line) const {
    constexpr int each = sizeof(T) > 2 ? len / 2 : len;
    tilekit::Pack<tilekit::Pack<float, each>, len / each> packs;
#pragma unroll
    for (int i = 0; i < len / each; ++i)
      packs[i] = tilekit::cast<float>(line.template load<each>(col + i * each));
    return tilekit::primitives::bit_cast<Values>(packs);
  }
};

template <class T> struct QuantizeStrips {
  __device__ void operator()(const QuantizeStripsArgs<T>& given) const {
    using namespace tilekit;
    const Strip first(given.plan);
    const Line<const T> factors{given.smooth->data(), int64_t(given.smooth->size()), 1};
    const auto smooth = first.load(factors);
    Strip::Values peaks{};
#pragma unroll 1
    for (unsigned turn = 0; turn < given.plan.turns; ++turn) {
      // The views are more than the scalar registers hold.
      const auto& args = primitives::reloaded(given);
      const Strip strip(args.plan, first);
      const size_t row = strip.row(turn);
      Strip::Values x{};
      if (strip.holds(row)) x = strip.load(line(args.x, row));
      if (turn + 1 < args.plan.turns && strip.holds(row + blockDim.y))
        prefetch(&line(args.x, row + blockDim.y)[strip.col]);
      if (args.smooth) x = map([](float x, float by) { return x * by; }, x, smooth);
      if (args.peaks) {
        peaks = map(Max{}, peaks, map(codes::Magnitude{}, x));
        if (turn + 1 < args.plan.turns && args.plan.grain[0] >= args.plan.rows) continue;
        raise(*primitives::reloaded(given).peaks, strip,
              args.plan.grain[0] >= args.plan.rows ? 0 : row, peaks);
        peaks = {};
      } else if (args.found) {
        const float peak =
            wave_reduce(fold(map(codes::Magnitude{}, x), Max{}), Max{}, args.plan.lanes);
        if (!strip.holds(row)) continue;
        const float scale = codes::scale_for(args.code, peak);
        if ((threadIdx.x & (args.plan.lanes - 1)) == 0)
          (*args.found)(row, strip.scale_col(0)) = scale;
        store(primitives::reloaded(given), strip, row, map(codes::Divider<false>(scale), x));
      } else if (strip.holds(row)) {
        const auto divided = [](float x, float scale) { return codes::Divider<true>(scale)(x); };
        x = strip.with_scales(x, *primitives::reloaded(given).given, row, divided);
        store(primitives::reloaded(given), strip, row, x);
      }
    }
  }

 private:
  /// Magnitudes order as their bits do, with NaN on top, so no timing changes the result.
  static __device__ __forceinline__ void raise(const tilekit::ViewMut<uint32_t>& to,
                                               const Strip& strip, size_t row,
                                               Strip::Values peaks) {
    using namespace tilekit;
    const unsigned lanes = strip.plan.lanes;
    if (lanes > 0) peaks[0] = wave_reduce(fold(peaks, Max{}), Max{}, lanes);
    if (!strip.holds(row) || (lanes > 0 && (threadIdx.x & (lanes - 1)) != 0)) return;
#pragma unroll 1
    for (int i = 0; i < (lanes > 0 ? 1 : Strip::len); ++i, Strip::rotate(peaks, 0))
      atomicMax(&to(strip.scale_row(row), strip.scale_col(i)), __float_as_uint(fabsf(peaks[0])));
  }

  static __device__ __forceinline__ void store(const QuantizeStripsArgs<T>& args,
                                               const Strip& strip, size_t row,
                                               const Strip::Values& quotients) {
    const auto bytes = codes::encode(args.code, quotients);
    const auto to = line(*args.q, row);
    if (args.code != CodeType::I4) return to.store(strip.col, bytes);
    tilekit::Pack<uint8_t, Strip::len / 2> pairs;
#pragma unroll
    for (int i = 0; i < Strip::len / 2; ++i) {
      const bool has_second = strip.col + 2 * i + 1 < args.plan.cols;
      pairs[i] = (bytes[2 * i] & 15) | (has_second ? bytes[2 * i + 1] << 4 : 0);
    }
    to.store(strip.col / 2, pairs);
  }
};

struct ScalesOfPeaks {
  __device__ void operator()(const ScalesOfPeaksArgs& args) const {
    for (const size_t i : tilekit::grid_stride(args.peaks.size())) {
      const auto place = tilekit::primitives::divide(i, args.scales.shape(1));
      args.scales(place.quotient, place.remainder) =
          codes::scale_for(args.code, __uint_as_float(args.peaks[i]));
    }
  }
};

template <class T> struct DequantizeStrips {
  __device__ void operator()(const DequantizeStripsArgs<T>& given) const {
    using namespace tilekit;
    const Strip first(given.plan);
#pragma unroll 1
    for (unsigned turn = 0; turn < given.plan.turns && first.holds(first.row(turn)); ++turn) {
      const auto& args = primitives::reloaded(given);
      const Strip strip(args.plan, first);
      const size_t row = strip.row(turn);
      const auto values =
          strip.with_scales(decode(args.code, line(args.q, row), strip.col), args.scales, row,
                            [](float code, float scale) { return code * scale; });
      constexpr int each = max_pack_bytes / sizeof(T);
      const auto packs =
          primitives::bit_cast<Array<Pack<T, each>, Strip::len / each>>(cast<T>(values));
#pragma unroll
      for (int i = 0; i < Strip::len / each; ++i)
        line(primitives::reloaded(given).y, row).store(strip.col + i * each, packs[i]);
    }
  }

 private:
  static __device__ __forceinline__ Strip::Values decode(CodeType type,
                                                         const tilekit::Line<const uint8_t>& q,
                                                         size_t col) {
    using namespace tilekit;
    using primitives::bit_cast;
    if (type == CodeType::I4) {
      const uint32_t word = bit_cast<uint32_t>(q.load<Strip::len / 2>(col / 2));
      Strip::Values values;
#pragma unroll
      for (int i = 0; i < Strip::len; ++i) values[i] = int(word << (28 - 4 * i)) >> 28;
      return values;
    }
    const auto bytes = q.load<Strip::len>(col);
    if (type == CodeType::E4m3) return cast<float>(bit_cast<Pack<e4m3, Strip::len>>(bytes));
    if (type == CodeType::E5m2) return cast<float>(bit_cast<Pack<e5m2, Strip::len>>(bytes));
    return cast<float>(bit_cast<Pack<int8_t, Strip::len>>(bytes));
  }
};
