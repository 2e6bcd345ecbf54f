// Lays weights out as `PackedTile` reads them. A wave takes one part of a strip.
#include <tilekit/pipeline.hpp>
#include <tilekit/primitives.hpp>

template <class T> struct PackWeights {
  using Lane = tilekit::PackedLane<T, tilekit::Portable>;
  using Tile = tilekit::PackedTile<T, tilekit::Warps<tilekit::Portable, 8>>;

  __device__ void operator()(const PackWeightsArgs& args) const {
    using namespace tilekit;
    static_assert(Tile::step_bytes == PACKED_STEP_BYTES && Tile::group_bytes == PACKED_GROUP_BYTES);
    const auto place = primitives::divide(thread_index() / wave_size, args.parts);
    const size_t strip = place.quotient, part = place.remainder;
    if (16 * strip >= args.n) return;
    const Codes codes = Codes(args.format);
    const int bits = Lane::bits(codes), per_word = 32 / bits;
    uint32_t* const to =
        reinterpret_cast<uint32_t*>(args.codes.data()) + (strip * args.parts + part) * 32 * bits;
#pragma unroll 1
    for (int word = 0; word < Lane::len / per_word; ++word) {
      uint32_t all = 0;
#pragma unroll 1
      for (int i = word * per_word; i < (word + 1) * per_word; ++i) {
        const size_t k = 64 * part + Lane::place(i).col;
        const size_t col = 16 * strip + Lane::first_row() + Lane::place(i).row;
        // Past an edge, the weight is 0.
        uint32_t code = zero(args, min(k, args.k - 1) >> args.group_bits, col) & ((1 << bits) - 1);
        // The views are more than the scalar registers hold.
        const auto& again = primitives::reloaded(args);
        if (k < args.k && col < args.n)
          code = read(again, again.weights, again.order ? (*again.order)[k] : k, col);
        all |= code << Lane::first_bit(codes, i) % 32;
      }
      to[Lane::byte_of(codes, word) / 4] = all;
    }
    // There are at most two groups for each part.
    const size_t groups = args.scales.shape(0), group = 2 * part + lane_id() / 16;
    const size_t col = 16 * strip + lane_id() % 16;
    if (lane_id() >= 32 || group >= groups) return;
    float scale = col < args.n ? args.scales(group, col) : 0;
    // Those scales are exponents.
    if (codes == Codes::e2m1) scale = scale == 255 ? NAN : ldexpf(1, int(scale) - 127);
    if (isinf(float(T(scale)))) atomicOr(args.is_bad.data() + 1, 1u);
    reinterpret_cast<uint32_t*>(args.groups.data())[(strip * groups + group) * 16 + col % 16] =
        Lane::group_word(codes, scale, zero(args, group, col));
  }

 private:
  static __device__ __forceinline__ uint32_t zero(const PackWeightsArgs& args, size_t group,
                                                  size_t col) {
    return args.zeros && col < args.n ? read(args, *args.zeros, group, col) : args.zero;
  }

  static __device__ __forceinline__ uint32_t read(const PackWeightsArgs& args,
                                                  const CodeSource& from, size_t row, size_t col) {
    const unsigned per_unit = (from.bytes ? 8 : 32) / from.bits;
    unsigned slot = from.lie == Lie::Down ? row % per_unit : col % per_unit;
    if (from.lie == Lie::Awq) slot = slot / 2 + slot % 2 * 4;
    row /= from.lie == Lie::Down ? per_unit : 1, col /= from.lie == Lie::Down ? 1 : per_unit;
    const uint32_t unit = from.bytes ? (*from.bytes)(row, col) : (*from.words)(row, col);
    const uint32_t code = ((unit >> slot * from.bits) + from.add) & ((1 << from.bits) - 1);
    if (code <= args.most) return code;
    atomicOr(args.is_bad.data(), 1u);
    return 0;
  }
};
