// Where wgmma finds each element, as the PTX manual draws it. Nothing here comes from the layouts
// that kernels use, so a wrong one gives wrong sums.
#pragma once

#include <string.h>

#include <algorithm>

#include "shared_memory.hpp"

namespace tilekit::checker {

using detail::cpu::WgmmaType;

/// The depth counts 16 bits at a time.
inline constexpr int warpgroup_threads = 128, wgmma_rows = 64, wgmma_depth = 16;

struct Element {
  int row, col;
};

/// Of a thread's `i`th accumulator. The 16-bit halves of its four registers of A lie alike.
inline Element fragment_element(int thread, int i) {
  const int warp = thread / 32, lane = thread % 32;
  return {16 * warp + lane / 4 + 8 * (i / 2 % 2), 8 * (i / 4) + 2 * (lane % 4) + i % 2};
}

inline float from_bits(uint32_t word) {
  float value;
  memcpy(&value, &word, 4);
  return value;
}

inline float widen(uint16_t bits, bool is_bf16) {
  if (is_bf16) return from_bits(uint32_t(bits) << 16);
  const uint32_t sign = uint32_t(bits & 0x8000) << 16, rest = uint32_t(bits & 0x7fff) << 13;
  if (rest >= 0x7c00u << 13) return from_bits(sign | rest | 0x7f800000);
  if (rest >= 0x400u << 13) return from_bits(sign | (rest + (112 << 23)));
  return (sign ? -0x1p-24f : 0x1p-24f) * (bits & 0x3ff);
}

inline bool has_bytes(WgmmaType type) { return type >= WgmmaType::e4m3; }

inline float widen_byte(uint8_t bits, WgmmaType type) {
  if (type == WgmmaType::s8) return int8_t(bits);
  if (type == WgmmaType::e5m2) return widen(bits << 8, false);
  if ((bits & 0x7f) == 0x7f) return from_bits(0x7fc00000);
  return 256 * widen((bits & 0x80) << 8 | (bits & 0x7f) << 7, false);
}

/// How an H100 adds products of 8-bit floats to a sum: each term, and then the total, loses what
/// lies over 13 places below the leading bit of the greatest.
inline float add_coarsely(float sum, const float* a, const float* b) {
  const auto unit_of = [](float size) {
    uint32_t word;
    memcpy(&word, &size, 4);
    return from_bits(word & 0x7f800000) * 0x1p-13f;
  };
  float terms[2 * wgmma_depth], plain = sum, peak = __builtin_fabsf(sum);
  for (int k = 0; k != 2 * wgmma_depth; ++k) {
    plain += terms[k] = a[k] * b[k];
    peak = std::max(peak, __builtin_fabsf(terms[k]));
  }
  if (plain - plain != 0 || peak < 0x1p-100f) return plain;
  const float unit = unit_of(peak), inverse = 1 / unit;
  int units = int(sum * inverse);
  for (const float term : terms) units += int(term * inverse);
  const int last = std::max(int(unit_of(float(units))), 1);
  return float(units / last * last) * unit;
}

/// A matrix descriptor with the 128-byte swizzle.
class MatrixDescriptor {
 public:
  MatrixDescriptor(uint64_t bits, bool is_transposed)
      : start_(field(bits, 0)),
        leading_(field(bits, 16)),
        stride_(field(bits, 32)),
        is_transposed_(is_transposed) {}

  /// Calls `visit(address, first, step)` for each 16 bytes of these rows of A or columns of B.
  /// Their first element's `row` is along those, and its `col` is k.
  template <class Visit> void each_chunk(int first, int end, Visit visit) const {
    const Element step = is_transposed_ ? Element{1, 0} : Element{0, 1};
    for (int line = first; line < end; line += is_transposed_ ? 8 : 1) {
      for (int k = 0; k < wgmma_depth; k += is_transposed_ ? 1 : 8) {
        const uint32_t offset =
            is_transposed_ ? line / 64 * leading_ + line % 64 * 2 + k / 8 * stride_ + k % 8 * 128
                           : line / 8 * stride_ + line % 8 * 128 + k * 2;
        visit(swizzled(start_ + offset, 128), Element{line, k}, step);
      }
    }
  }

 private:
  static uint32_t field(uint64_t bits, int shift) { return (bits >> shift & 0x3fff) << 4; }

  uint32_t start_, leading_, stride_;
  bool is_transposed_;
};

}  // namespace tilekit::checker
