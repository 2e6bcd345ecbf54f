// A warp's way along packed weights, which it decodes into the operands of `DirectReader`.
#pragma once

#include "direct.hpp"
#include "packed.hpp"

namespace tilekit {

/// Gives the `DirectOperand`s of the first `Len` rows of packed weights, interleaved. Such an
/// operand has 8 neighbours along k in a lane, which are a pair from each of the four lanes that
/// the weights were packed for.
template <class T, int Len> class PackedReader {
  using Lane = PackedLane<T, Portable>;
  using Strip = PackedTile<T, Warps<Portable, 8>>;
  static constexpr int rows_each = Len / 8;
  static_assert(Len == 16 || Len == 32, "a lane's rows are of one strip");

 public:
  /// Each 32 values of k, before they are decoded.
  template <int Packs> struct Loaded {
    uint32_t words[Packs][rows_each / 2][4];
    Pack<uint32_t, rows_each> groups[Packs];
  };

  /// The matrices have a row of bytes for each strip, and at least one.
  __device__ __forceinline__ PackedReader(const Matrix<const uint8_t>& codes,
                                          const Matrix<const uint8_t>& groups, Codes of,
                                          int group_bits)
      : of_(of), group_bits_(group_bits), last_group_(groups.cols / Strip::group_bytes - 1) {
    const unsigned row = lane_id() / 4u * rows_each, share = lane_id() % 4u;
    const unsigned strip = min(row / 16, unsigned(codes.rows) - 1);
    codes_ = &codes(strip, row % 16 / 2 * 64 + (is_narrow() ? share / 2 : share) * 4);
    groups_ = &groups(strip, row % 16 * 4);
  }

  /// From `k`, a multiple of 32 × `Packs` within the weights. Past the last row are any values.
  template <int Packs> __device__ __forceinline__ Loaded<Packs> load(unsigned k) const {
    static_assert(Packs <= 2, "the codes are padded to parts of 64");
    Loaded<Packs> loaded;
#pragma unroll
    for (int p = 0; p < Packs; ++p, k += 32) {
      const unsigned byte = is_narrow() ? k / 64 * 512 + k / 32 % 2 * 8 : k * 16;
      const auto* const words = reinterpret_cast<const uint32_t*>(codes_ + byte);
#pragma unroll
      for (int i = 0; i < 2 * rows_each; ++i) loaded.words[p][i / 4][i % 4] = words[4 * i];
      const unsigned group = min(k >> group_bits_, last_group_) * Strip::group_bytes;
      loaded.groups[p] = load_pack<rows_each>(reinterpret_cast<const uint32_t*>(groups_ + group));
    }
    return loaded;
  }

  /// It waits for the loads, so ask for the other operand first.
  template <int Packs>
  __device__ __forceinline__ DirectOperand<T, Len, Packs> decode(
      const Loaded<Packs>& loaded) const {
    if (of_ == Codes::u4) return decode_as<Codes::u4>(loaded);
    if (of_ == Codes::u8) return decode_as<Codes::u8>(loaded);
    return of_ == Codes::e2m1 ? decode_as<Codes::e2m1>(loaded) : decode_as<Codes::e4m3>(loaded);
  }

 private:
  __device__ __forceinline__ bool is_narrow() const { return Lane::bits(of_) == 4; }

  template <Codes Of, int Packs>
  static __device__ __forceinline__ auto decode_as(const Loaded<Packs>& loaded) {
    // Two lanes share a word of 4-bit codes.
    const int shift = Lane::bits(Of) == 4 ? lane_id() % 2 * 8 : 0;
    DirectOperand<T, Len, Packs> operand;
#pragma unroll
    for (int i = 0; i < Packs * rows_each; ++i) {
      const int p = i / rows_each, row = i % rows_each;
      const auto pair = [&](int from) {
        return Lane::template decode<Of>(loaded.words[p][row / 2][from] >> shift, row % 2,
                                         loaded.groups[p][row]);
      };
      operand.words[p][row] = make_uint4(pair(0), pair(1), pair(2), pair(3));
    }
    return operand;
  }

  Codes of_;
  int group_bits_;
  unsigned last_group_;
  const uint8_t *codes_, *groups_;
};

}  // namespace tilekit
