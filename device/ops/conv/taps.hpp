// Which of a window's taps lie in the input.
#pragma once

#include <tilekit/primitives.hpp>

/// Along one axis, tap `i` of a window is at `start + i * dilation`. Those from `first` up to `end`
/// lie from `low` up to `high`.
struct Taps {
  int start, first, end;

  template <class Axis>
  __device__ __forceinline__ Taps(const Axis& axis, unsigned output, int low, int high)
      : start(int(output) * axis.stride - axis.before) {
    const auto dilation = tilekit::Divisor::of(axis.by_dilation);
    const auto before = [&](int place) {
      return int((max(place - start, 0) + axis.dilation - 1) / dilation);
    };
    end = min(axis.kernel, before(high)), first = min(end, before(low));
  }

  template <class Axis>
  __device__ __forceinline__ Taps(const Axis& axis, unsigned output)
      : Taps(axis, output, 0, axis.len) {}

  __device__ __forceinline__ int count() const { return end - first; }
};
