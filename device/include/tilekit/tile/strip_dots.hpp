// A strip of packed weights times one or two vectors. As in `block_dots`, a block reads its weights
// from end to end, with few registers. It needs mma.sync.
#pragma once

#include "../platform/sm80/line_loads.hpp"
#include "packed.hpp"

namespace tilekit {

/// The rows of a strip, which are the weights of 16 outputs.
struct PackedStrip {
  const uint8_t *codes, *groups;
  /// Of 64 values of k; and the last of its groups of `1 << group_bits`.
  unsigned parts, last_group;
  int group_bits;
};

namespace detail {

/// Adds the products of the parts from `first` that are 2 KiB of codes.
///
/// Each of a product's columns has one vector's values for one quarter of a part, so that a lane
/// loads two words of them and not eight. Of `sums[quarter]`, only that quarter's columns count.
template <Codes Of, class T, class... Hint>
__device__ __forceinline__ void add_strip_products(Pack<float, 8> (&sums)[4],
                                                   const PackedStrip& strip,
                                                   const Matrix<const T>& vectors, unsigned first,
                                                   Hint... hint) {
  using Lane = PackedLane<T, Portable>;
  constexpr int packs_each = Lane::bits(Of) / 4, parts = 4 / packs_each;
  const unsigned lane = lane_id(), vector = lane / 4 % 2;
  const auto* const from = reinterpret_cast<const uint4*>(strip.codes) + lane;
  uint4 codes[4] = {};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (first + i / packs_each < strip.parts)
      codes[i] = load_with_line(from + (first * packs_each + i) * wave_size, hint...);
  }
  // The lanes of a row each load one part's groups.
  Pack<uint32_t, 2> groups[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const unsigned k = 64 * (first + lane % parts) + 32 * half;
    const unsigned group = min(k >> strip.group_bits, strip.last_group);
    groups[half] = load_pack<2>(reinterpret_cast<const uint32_t*>(strip.groups) + 16 * group +
                                Lane::first_row());
  }
  const unsigned col = 64 * first + lane / 8 * 16 + lane % 4 * 2;
  const int left = vector < vectors.rows ? int(vectors.cols) - int(col) : 0;
  const auto* const own =
      reinterpret_cast<const uint32_t*>(vectors.data + vector * vectors.row_stride + col);
  uint32_t values[parts][2] = {};
#pragma unroll
  for (int i = 0; i < 2 * parts; ++i) {
    if (i / 2 * 64 + i % 2 * 8 < left) values[i / 2][i % 2] = own[i / 2 * 32 + i % 2 * 4];
  }
#pragma unroll
  for (int part = 0; part < parts; ++part) {
    if (first + part >= strip.parts) break;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto group = shuffle(groups[half], part, 4);
#pragma unroll
      for (int quarter = 2 * half; quarter < 2 * half + 2; ++quarter) {
        Pack<uint32_t, 4> weights;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int pair = 4 * quarter + i, word = pair * packs_each / 4;
          const auto words = bit_cast<Pack<uint32_t, 4>>(codes[part * packs_each + word / 4]);
          weights[i] =
              Lane::template decode<Of>(words[word % 4], pair, group[Lane::place(2 * pair).row]);
        }
        multiply_fragments<T, layouts::MmaSync>(
            sums[quarter], weights, Pack<uint32_t, 4>{values[part][0], values[part][1], 0, 0});
      }
    }
  }
}

}  // namespace detail

/// The dot products of a strip's rows with up to two `vectors`, whose rows are whole, aligned
/// packs. All threads of a block that is one line of whole waves call it once. Each of the first 8
/// gets four neighbours: the first four threads those of the first vector.
template <class T>
__device__ __forceinline__ Pack<float, 4> strip_dots(const PackedStrip& strip, Codes of,
                                                     const Matrix<const T>& vectors) {
  static_assert(detail::is_float16<T>, "the elements are f16 or bf16");
  const unsigned wave = detail::uniform(threadIdx.x / wave_size), waves = blockDim.x / wave_size;
  const unsigned parts = 16 / PackedLane<T, Portable>::bits(of);
  Pack<float, 8> sums[4] = {};
#pragma unroll 1
  for (unsigned first = wave * parts; first < strip.parts; first += waves * parts) {
    if (of == Codes::u4) {
      detail::add_strip_products<Codes::u4>(sums, strip, vectors, first, Streaming{});
    } else if (of == Codes::u8) {
      detail::add_strip_products<Codes::u8>(sums, strip, vectors, first, Streaming{});
    } else if (of == Codes::e2m1) {
      detail::add_strip_products<Codes::e2m1>(sums, strip, vectors, first, Streaming{});
    } else {
      detail::add_strip_products<Codes::e4m3>(sums, strip, vectors, first, Streaming{});
    }
  }

  __shared__ __align__(16) float shares[detail::max_waves][2][16];
  const unsigned quarter = lane_id() % 4u;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    // A choice would become branches, each with shuffles of its own.
    uint32_t own = 0;
#pragma unroll
    for (unsigned j = 0; j < 4; ++j) own |= __float_as_uint(sums[j][i]) & -uint32_t(j == quarter);
    const float total = wave_reduce(__uint_as_float(own), Sum{}, 4);
    if (quarter == 0) shares[wave][i % 2][lane_id() / 2 + i / 2] = total;
  }
  __syncthreads();
  Pack<float, 4> totals{};
  if (threadIdx.x >= 8) return totals;
#pragma unroll 4
  for (unsigned i = 0; i < waves; ++i)
    totals = map(Sum{}, totals, load_pack<4>(&shares[i][threadIdx.x / 4][threadIdx.x % 4 * 4]));
  return totals;
}

}  // namespace tilekit
