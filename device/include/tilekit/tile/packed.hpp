// Weights of 4 or 8 bits with a scale for each group of k, which a warp decodes into the registers
// of a product's A.
//
// A strip is 16 rows. Its codes lie in parts of 64 values of k, in which each lane's are
// neighbours, in the order in which it decodes them. So the layout is the device's own.
#pragma once

#include "../platform/pairs.hpp"
#include "operands.hpp"
#include "tiled.hpp"

namespace tilekit {

/// What a weight's bits stand for. Integers are unsigned, and have a zero point.
enum class Codes { u4, u8, e2m1, e4m3 };

/// One lane's share of a part of a strip, of weights that become `T`.
template <class T, class Target> struct PackedLane {
  using Shape = Fragments<16, 64, EachWarp<Target>>;
  using Atom = typename Shape::Atom;
  /// Its weights, and the rows that they are of, which are neighbours.
  static constexpr int len = 4 * Atom::len, rows = Atom::rows;

  static __host__ __device__ constexpr int bits(Codes codes) {
    return codes == Codes::u4 || codes == Codes::e2m1 ? 4 : 8;
  }

  static __device__ __forceinline__ int first_row() { return Atom::place(lane_id(), 0).row * rows; }

  /// Of its `i`th weight: which of its rows, and the value of k.
  static __device__ __forceinline__ Place place(int i) {
    return {Atom::own(i % Atom::len).row,
            i / Atom::len * 16 + Atom::place(lane_id(), i % Atom::len).col};
  }

  /// Where the `i`th weight starts among its bits. A word's pairs of 4 bits are 16 apart.
  static __device__ __forceinline__ int first_bit(Codes codes, int i) {
    return bits(codes) == 8 ? 8 * i : i / 8 * 32 + i % 8 / 2 * 4 + i % 2 * 16;
  }

  /// Where its `word`th word lies in a part. Beyond 16 bytes, a second run of all lanes follows.
  static __device__ __forceinline__ int byte_of(Codes codes, int word) {
    const int run = min(16, len * bits(codes) / 8);
    return (word * 4 / run * wave_size + lane_id()) * run + word * 4 % run;
  }

  /// The word for one row of a group. The upper half is what decoding adds to a code.
  static __device__ __forceinline__ uint32_t group_word(Codes codes, float scale, int zero) {
    const int offset =
        codes == Codes::u8 && is_brain ? 128 - zero : -(is_brain ? 128 : 1024) - zero;
    return T(scale).bits | uint32_t(T(offset).bits) << 16;
  }

  /// The `pair`th two weights, from the word that has them.
  template <Codes Of>
  static __device__ __forceinline__ uint32_t decode(uint32_t word, int pair, uint32_t group) {
    using namespace detail;
    // In the fraction of this, an integer is itself plus 128 or 1,024.
    constexpr uint32_t base = is_brain ? 0x43004300 : 0x64006400;
    uint32_t values;
    if constexpr (Of == Codes::u4) {
      values = masked_or(word >> pair % 4 * 4, 0x000f000f, base);
      values = add_pairs<T>(values, repeat_half(group, true));
    } else if constexpr (Of == Codes::u8) {
      values = __byte_perm(word, base, pair % 2 ? 0x5352 : 0x5150);
      if constexpr (is_brain) {
        // The top bit has reached the exponent, so it is taken apart, which gives the code less
        // 128.
        const uint32_t top = masked_or(~values, 0x00800080, base | 0x80008000);
        values = add_pairs<T>(values & 0xff7fff7f, top);
      }
      values = add_pairs<T>(values, repeat_half(group, true));
    } else if constexpr (Of == Codes::e2m1) {
      // At the foot of the exponent, subnormal codes are right too.
      const uint32_t own = word << (12 - pair % 4 * 4);
      values = masked_or(own >> (is_brain ? 6 : 3), is_brain ? 0x01c001c0 : 0x0e000e00,
                         own & 0x80008000);
      values = multiply_pairs<T>(values, is_brain ? 0x7e807e80 : 0x74007400);
    } else {
      values = widen_pair<T, e4m3>(word, pair % 2);
    }
    return multiply_pairs<T>(values, repeat_half(group, false));
  }

 private:
  static constexpr bool is_brain = detail::is_same<T, bf16>;
};

/// One step of a strip for each of `Warps`: two parts of 4-bit codes, or one of 8-bit ones.
template <class T, class Warps> struct PackedTile {
  using Lane = PackedLane<T, typename Warps::Target>;
  /// Of a strip: its codes for a step, and its words for one group.
  static constexpr int step_bytes = 1024, group_bytes = 64;

  SharedTile<uint8_t, Extent<Warps::count, step_bytes>> codes;
  /// From the group in which the step starts.
  SharedTile<uint8_t, Extent<Warps::count, 4 * group_bytes>> groups;

  /// A part as the A of a product, for groups of `1 << group_bits`, from 32 up. A lane's rows of it
  /// are the strip's from `Lane::first_row()`.
  template <Codes Of> __device__ __forceinline__ auto decode(int part, int group_bits) const {
    constexpr int per_word = 32 / Lane::bits(Of), count = Lane::len / per_word;
    constexpr int run = count < 4 ? count : 4;
    const auto words = [&](const auto& tile, int byte) {
      return reinterpret_cast<const uint32_t*>(&tile(Warps::index(), byte));
    };
    Pack<uint32_t, run> own[count / run];
#pragma unroll
    for (int i = 0; i < count / run; ++i)
      own[i] = load_pack<run>(words(codes, part * step_bytes / 2 + Lane::byte_of(Of, i * run)));
    Pack<uint32_t, Lane::len / 2> pairs;
    Pack<uint32_t, Lane::rows> of_rows[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int group = (64 * part + 32 * half) >> group_bits;
      of_rows[half] =
          load_pack<Lane::rows>(words(groups, group * group_bytes + 4 * Lane::first_row()));
    }
#pragma unroll
    for (int pair = 0; pair < Lane::len / 2; ++pair) {
      const int word = 2 * pair / per_word;
      const uint32_t group = of_rows[4 * pair / Lane::len][Lane::place(2 * pair).row];
      pairs[pair] = Lane::template decode<Of>(own[word / run][word % run], pair, group);
    }
    return detail::bit_cast<Tile<T, Fragments<16 * Warps::count, 64, Warps>>>(pairs);
  }
};

/// Rounds a product of decoded weights to the output's type, and writes its transpose from `at`,
/// which lies inside. All of its warps call it.
template <class T, class Shape>
__device__ __forceinline__ void store_packed_product(const TiledMut<T>& to,
                                                     const Tile<float, Shape>& tile, Coord at) {
  using Warps = typename Shape::Warps;
  using Atom = typename Shape::Atom;
  if constexpr (Warps::Target::is_sm90 && sizeof(T) == 2 && Shape::cols % 64 == 0) {
    detail::Lowering<typename Warps::Target>::store_paired_transpose(to, cast<T>(tile), at);
  } else {
    using Tokens = EachColumn<Shape::cols, Warps>;
    constexpr int len = Atom::rows;
    static_assert(len <= 2, "an unaligned run is stored as its first and its last");
    const Matrix<T> c = to.matrix(at);
    const int row = at.row + Tokens::index(0), rows = int(c.rows) - row;
    const int col = at.col + 16 * Warps::index() + Atom::place(lane_id(), 0).row * len;
    if (col >= int(c.cols)) return;
    T* const first = &c(row, col);
    const bool is_whole = c.col_stride == 1 && c.row_stride % len == 0 &&
                          col + len <= int(c.cols) && misalignment(first, len * sizeof(T)) == 0;
#pragma unroll
    for (int i = 0; i < Tokens::packs_per_thread; ++i) {
      if (Tokens::offset(i) >= rows) break;
      const auto values = detail::fragment_of(tile, 0, i / Atom::cols);
      Pack<T, len> run;
#pragma unroll
      for (int j = 0; j < len; ++j) run[j] = T(values[Atom::index(j, i % Atom::cols)]);
      T* const line = first + Tokens::offset(i) * c.row_stride;
      if (len > 1 && is_whole) {
        store_pack(line, run);
      } else {
        *line = run[0];
        if (len > 1 && col + 1 < int(c.cols)) line[c.col_stride] = run[len - 1];
      }
    }
  }
}

}  // namespace tilekit
