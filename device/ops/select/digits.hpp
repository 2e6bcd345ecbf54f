#include "counts.hpp"
#include "keys.hpp"

/// Counts each byte of the encoded keys, for all passes at once. A block has a piece of a line.
template <class T> struct DigitCounts {
  __device__ void operator()(const DigitCountsArgs<T>& args) const {
    const auto [line, piece] = tilekit::primitives::divide(blockIdx.x, args.pieces);
    const size_t start = piece * args.piece_len;
    const SharedCounts counts(sizeof(T) * DIGITS, args.copies);
    visit_all(args.keys.data() + line * args.len + start, min(args.piece_len, args.len - start),
              [&](T key) {
                const Rank<T> bytes = encode(args.order, key);
#pragma unroll
                for (unsigned pass = 0; pass < sizeof(T); ++pass) {
                  if (pass < args.passes) counts.count(pass * DIGITS + uint8_t(bytes >> 8 * pass));
                }
              });
    uint64_t* const totals = args.offsets.data() + line * args.offsets_per_line;
    counts.drain(
        [&](unsigned which, unsigned total) { atomicAdd(totals + which, uint64_t(total)); });
  }
};
