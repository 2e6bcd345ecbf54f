// Decodes packed weights into a K-major matrix. A wave takes one part of a strip.
#include <tilekit/pipeline.hpp>
#include <tilekit/primitives.hpp>

template <class T> struct UnpackWeights {
  using Lane = tilekit::PackedLane<T, tilekit::Portable>;
  using Codes = tilekit::Codes;
  /// A row of a part is 32 pairs, and the padding puts the next in other banks.
  using Rows = uint32_t[16][36];

  __device__ void operator()(const UnpackWeightsArgs<T>& args) const {
    using namespace tilekit;
    // A lane's pairs are far less than a sector, so they meet here.
    __shared__ __align__(16) Rows all[256 / wave_size];
    Rows& rows = all[threadIdx.x / wave_size];
    const auto place = primitives::divide(thread_index() / wave_size, args.parts);
    const size_t strip = place.quotient, part = place.remainder;
    if (strip < args.strips) {
      if (args.format == WeightCodes::U4) {
        decode<Codes::u4>(args, strip, part, rows);
      } else if (args.format == WeightCodes::U8) {
        decode<Codes::u8>(args, strip, part, rows);
      } else if (args.format == WeightCodes::E2m1) {
        decode<Codes::e2m1>(args, strip, part, rows);
      } else {
        decode<Codes::e4m3>(args, strip, part, rows);
      }
    }
    __syncthreads();
    if (strip >= args.strips) return;
#pragma unroll
    for (int first = 0; first < 16 * 8; first += wave_size) {
      const int row = (first + lane_id()) / 8, pack = lane_id() % 8;
      store_pack(args.weights.data() + ((16 * strip + row) * args.parts + part) * 64 + 8 * pack,
                 primitives::bit_cast<Pack<T, 8>>(load_pack<4>(&rows[row][4 * pack])));
    }
  }

 private:
  template <Codes Of>
  static __device__ __forceinline__ void decode(const UnpackWeightsArgs<T>& args, size_t strip,
                                                size_t part, Rows& rows) {
    constexpr int per_word = 32 / Lane::bits(Of);
    const uint32_t* const codes = reinterpret_cast<const uint32_t*>(args.codes.data()) +
                                  (strip * args.parts + part) * 32 * Lane::bits(Of);
    const uint32_t* const groups = reinterpret_cast<const uint32_t*>(args.groups.data()) +
                                   strip * args.group_count * 16 + Lane::first_row();
    uint32_t words[Lane::len / per_word], of_rows[2][Lane::rows];
#pragma unroll
    for (int i = 0; i < Lane::len / per_word; ++i) words[i] = codes[Lane::byte_of(Of, i) / 4];
#pragma unroll
    for (int i = 0; i < 2 * Lane::rows; ++i) {
      const size_t group = min((64 * part + 32 * (i % 2)) >> args.group_bits, args.group_count - 1);
      of_rows[i % 2][i / 2] = groups[group * 16 + i / 2];
    }
#pragma unroll
    for (int pair = 0; pair < Lane::len / 2; ++pair) {
      const auto at = Lane::place(2 * pair);
      rows[Lane::first_row() + at.row][at.col / 2] = Lane::template decode<Of>(
          words[2 * pair / per_word], pair, of_rows[4 * pair / Lane::len][at.row]);
    }
  }
};
