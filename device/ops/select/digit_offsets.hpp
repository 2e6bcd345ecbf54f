#include <tilekit/tilekit.hpp>

/// A block turns one pass's count of each digit into the place of its first key.
struct DigitOffsets {
  __device__ void operator()(const tilekit::SliceMut<uint64_t>& counts) const {
    uint64_t& own = counts[tilekit::thread_index()];
    own = tilekit::block_scan(own, tilekit::Sum{}).exclusive;
  }
};
