// Two copies of rows in one launch, with a team for each piece of each row.
#include <tilekit/primitives.hpp>

/// The views have the row's axis first.
struct CopyPair {
  __device__ void operator()(const CopyPairArgs& args) const {
    using namespace tilekit;
    constexpr int N = max_pack_bytes / sizeof(f16), packs = PACKS;
    const auto& copy = args.copies[blockIdx.y];
    const unsigned bits = copy.team_bits, team = 1u << bits;
    const unsigned task = blockIdx.x * (blockDim.x >> bits) + (threadIdx.x >> bits);
    if (task >= copy.tasks) return;
    const Divisor pieces = Divisor::of(copy.pieces);
    const auto from = line(copy.from, task / pieces);
    const auto to = line(copy.to, task / pieces);
    const int64_t first = (int64_t(task % pieces) * packs * team + (threadIdx.x & (team - 1))) * N;
    // As words, so that no load is waited for.
    uint4 held[packs];
#pragma unroll
    for (int i = 0; i < packs; ++i) {
      held[i] = primitives::bit_cast<uint4>(from.template load<N>(first + i * team * N));
    }
#pragma unroll
    for (int i = 0; i < packs; ++i) {
      to.store(first + i * team * N, primitives::bit_cast<Pack<f16, N>>(held[i]));
    }
  }
};
