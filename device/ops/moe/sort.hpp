// A stable counting sort of the tokens' choices by expert. Each block has a stretch of them. With
// several blocks, a first launch leaves each one's counts.
#include <tilekit/primitives.hpp>
#include <tilekit/select.hpp>

struct SortChoices {
  __device__ void operator()(const SortChoicesArgs& args) const {
    using namespace tilekit;
    __shared__ int next[MAX_EXPERTS];
    const int experts = args.sizes.size(), all = args.places.size();
    const int first = blockIdx.x * args.stretch, end = min(all, first + args.stretch);
    if (args.only_counts || gridDim.x == 1) {
      for (int i = threadIdx.x; i < experts; i += blockDim.x) next[i] = 0;
      __syncthreads();
      for (int i = first + threadIdx.x; i < end; i += blockDim.x) {
        const int expert = id(args, i);
        if (unsigned(expert) < unsigned(experts)) {
          atomicAdd(next + expert, 1);
        } else if (expert != -1) {
          atomicAdd(reinterpret_cast<unsigned long long*>(args.bad_count.data()), 1ull);
        }
      }
      __syncthreads();
    }
    if (args.only_counts) {
      for (int i = threadIdx.x; i < experts; i += blockDim.x)
        args.counts[blockIdx.x * experts + i] = next[i];
      return;
    }
    const int used = find_starts(args, next);
    for (const size_t i : grid_stride(all - used)) args.tokens[used + i] = -1;
    __syncthreads();
    if (threadIdx.x >= wave_size) return;
    for (int start = first; start < end; start += wave_size) {
      const int i = start + lane_id(), given = i < end ? id(args, i) : -1;
      const bool is_sent = unsigned(given) < unsigned(experts);
      const LaneMask same = match_bits<EXPERT_BITS + 1>(is_sent ? given : MAX_EXPERTS);
      const int row = is_sent ? next[given] + count_below(same) : -1;
      __syncwarp();
      if (is_sent && count_below(same) == 0) next[given] += count_lanes(same);
      __syncwarp();
      if (i < end) args.places[i] = row;
      if (is_sent) args.tokens[row] = i / Divisor::of(args.top);
    }
  }

 private:
  static __device__ __forceinline__ int id(const SortChoicesArgs& args, unsigned i) {
    const auto top = tilekit::Divisor::of(args.top);
    return args.ids(i / top, i % top);
  }

  /// Sets the row at which this block's choices of each expert start, and counts all rows.
  static __device__ __forceinline__ int find_starts(const SortChoicesArgs& args, int* next) {
    const int experts = args.sizes.size();
    int used = 0;
    for (int first = 0; first < experts; first += blockDim.x) {
      const int expert = first + threadIdx.x, blocks = expert < experts ? gridDim.x : 0;
      int size = blocks == 1 ? next[expert] : 0, before = 0;
#pragma unroll 8
      for (int block = 0; block < (blocks > 1 ? blocks : 0); ++block) {
        const int count = args.counts[block * experts + expert];
        size += count, before += block < int(blockIdx.x) ? count : 0;
      }
      const auto starts = tilekit::block_scan(size, tilekit::Sum{});
      if (blocks > 0) next[expert] = used + starts.exclusive + before;
      if (blocks > 0 && blockIdx.x == 0) args.sizes[expert] = size;
      used += starts.total;
    }
    return used;
  }
};
