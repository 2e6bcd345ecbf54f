// Which lane holds which element of a matrix instruction's operands.
//
// Each layout gives the place of a lane's `i`th element of A (row, k), of B (column, k) and of the
// sum (row, column). `run` elements of an operand are neighbours. A lane's share of the sum lies in
// `sum_rows` rows, and `sum_row` says in which of those.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// Where an element lies in a fragment.
struct Place {
  int row, col;
};

namespace detail {

/// A lane has one row or column, and each 16 lanes have the next `Len` values of k.
template <int Lanes, int Len> struct AmdLayout {
  static constexpr int lanes = Lanes, rows = 16, cols = 16, depth = 16;
  static constexpr int operand_len = Len, sum_len = 256 / Lanes, run = Len < 8 ? Len : 8;
  static constexpr int sum_rows = sum_len;

  static __device__ __forceinline__ Place a(int lane, int i) {
    return {lane % 16, lane / 16 * Len % 16 + i};
  }
  static __device__ __forceinline__ Place b(int lane, int i) { return a(lane, i); }
  static __device__ __forceinline__ Place sum(int lane, int i) {
    return {lane / 16 * sum_len + i, lane % 16};
  }
  static __device__ __forceinline__ int sum_row(int i) { return i; }
};

/// No instruction: each lane multiplies 4 rows by 4 columns. Its runs go along those, not along k.
template <int Rows> struct PlainLayout {
  static constexpr int lanes = wave_size, rows = Rows, cols = 16 * wave_size / Rows, depth = 1;
  static constexpr int operand_len = 4, sum_len = 16, sum_rows = 4, run = 4;

  static __device__ __forceinline__ Place a(int lane, int i) {
    return {lane / 2 % (Rows / 4) * 4 + i, 0};
  }
  static __device__ __forceinline__ Place b(int lane, int i) {
    return {(lane / (Rows / 2) * 2 + lane % 2) * 4 + i, 0};
  }
  static __device__ __forceinline__ Place sum(int lane, int i) {
    return {a(lane, i / 4).row, b(lane, i % 4).row};
  }
  static __device__ __forceinline__ int sum_row(int i) { return i / 4; }
};

}  // namespace detail

namespace layouts {

/// NVIDIA's `mma.sync.m16n8k16`, twice side by side.
struct MmaSync {
  static constexpr int lanes = 32, rows = 16, cols = 16, depth = 16;
  static constexpr int operand_len = 8, sum_len = 8, sum_rows = 2, run = 2;

  static __device__ __forceinline__ Place a(int lane, int i) {
    return {lane / 4 + i / 2 % 2 * 8, lane % 4 * 2 + i % 2 + i / 4 * 8};
  }
  static __device__ __forceinline__ Place b(int lane, int i) {
    return {lane / 4 + i / 4 * 8, lane % 4 * 2 + i % 2 + i / 2 % 2 * 8};
  }
  static __device__ __forceinline__ Place sum(int lane, int i) { return a(lane, i); }
  static __device__ __forceinline__ int sum_row(int i) { return i / 2 % 2; }
};

/// `mma.sync.m16n8k8` of doubles, twice side by side.
struct MmaSyncF64 : MmaSync {
  static constexpr int depth = 8, operand_len = 4, run = 1;

  static __device__ __forceinline__ Place a(int lane, int i) {
    return {lane / 4 + i % 2 * 8, lane % 4 + i / 2 * 4};
  }
  static __device__ __forceinline__ Place b(int lane, int i) {
    return {lane / 4 + i / 2 * 8, lane % 4 + i % 2 * 4};
  }
};

/// CDNA's 16 × 16 × 16 MFMA.
struct Mfma : detail::AmdLayout<64, 4> {};

/// RDNA 3's WMMA, whose operands are in both halves of the wave.
struct WmmaGfx11 : detail::AmdLayout<32, 16> {
  static __device__ __forceinline__ Place sum(int lane, int i) {
    return {2 * i + lane / 16, lane % 16};
  }
};

/// The WMMA of gfx12 and gfx117x. The hardware numbers k otherwise, but alike for A and B.
struct WmmaGfx12 : detail::AmdLayout<32, 8> {};

/// Plain arithmetic, on any target.
using Plain = detail::PlainLayout<32>;

}  // namespace layouts
}  // namespace tilekit
