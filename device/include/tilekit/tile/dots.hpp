// A matrix's rows times one vector. A block reads each row from end to end, as memory likes best,
// and needs so few registers that the next kernel's blocks can wait beside it.
#pragma once

#include "../platform/sm80/line_loads.hpp"
#include "../tilekit.hpp"

namespace tilekit {

/// The dot products of `vector` with each of `rows`. Their `len` elements are whole packs, and the
/// vector is aligned. Rows that are not take longer, and give the same bits. All threads of a block
/// that is one line of whole waves call it once, and the first gets the results.
template <class T, int Rows>
__device__ __forceinline__ Pack<float, Rows> block_dots(const T* vector,
                                                        const Pack<const T*, Rows>& rows,
                                                        unsigned len, bool streams) {
  static_assert(detail::is_float16<T>, "the elements are f16 or bf16");
  static_assert(Rows <= 8, "a thread has the registers for 8 packs");
  constexpr int pack_len = max_pack_bytes / sizeof(T), at_once = 8 / Rows;
  const auto widened = [](uint4 word) {
    return cast<float>(detail::bit_cast<Pack<T, pack_len>>(word));
  };
  const auto word = [](const T* line, unsigned pack, auto... hint) {
    return detail::load_with_line(reinterpret_cast<const uint4*>(line) + pack, hint...);
  };
  const unsigned packs = len / pack_len;
  Pack<float, Rows> sums{};
  const auto in_packs = [&](auto... hint) __attribute__((always_inline)) {
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < packs; first += at_once * blockDim.x) {
      uint4 left[at_once] = {}, right[at_once][Rows] = {};
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const unsigned pack = first + i * blockDim.x;
        if (pack >= packs) continue;
#pragma unroll
        for (int row = 0; row < Rows; ++row) right[i][row] = word(rows[row], pack, hint...);
        left[i] = word(vector, pack);
      }
#pragma unroll
      for (int i = 0; i < at_once * Rows; ++i) {
        const auto x = widened(left[i / Rows]), y = widened(right[i / Rows][i % Rows]);
#pragma unroll
        for (int e = 0; e < pack_len; ++e) sums[i % Rows] = fmaf(x[e], y[e], sums[i % Rows]);
      }
    }
  };
  unsigned offsets = 0;
#pragma unroll
  for (int row = 0; row < Rows; ++row) offsets |= misalignment(rows[row], max_pack_bytes);
  if (offsets == 0) {
    streaming_if(streams, in_packs);
  } else {
#pragma unroll 1
    for (unsigned pack = threadIdx.x; pack < packs; pack += blockDim.x) {
      const auto x = widened(word(vector, pack));
#pragma unroll
      for (int i = 0; i < Rows * pack_len; ++i) {
        const int row = i / pack_len, e = i % pack_len;
        sums[row] = fmaf(x[e], float(rows[row][size_t(pack) * pack_len + e]), sums[row]);
      }
    }
  }

  __shared__ Pack<float, Rows> shares[detail::max_waves];
  // Only the first loop adds zeros past the end, which clear the sign of a sum that has
  // underflowed.
  sums = map([](float sum) { return wave_reduce(sum + 0.0f, Sum{}); }, sums);
  if (lane_id() == 0) shares[threadIdx.x / wave_size] = sums;
  __syncthreads();
  if (threadIdx.x > 0) return sums;
#pragma unroll 1
  for (unsigned wave = 1; wave < blockDim.x / wave_size; ++wave)
    sums = map(Sum{}, sums, shares[wave]);
  return sums;
}

}  // namespace tilekit
