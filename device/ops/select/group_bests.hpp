#include "keys.hpp"

/// The least encoded key of each group of each line. A team has a group, and a thread two packs of
/// it.
template <class T> struct GroupBests {
  __device__ void operator()(const GroupBestsArgs<T>& args) const {
    using namespace tilekit;
    constexpr int N = max_pack_bytes / sizeof(T), group_len = GROUP_BYTES / sizeof(T);
    constexpr int team = primitives::loads_at_any_address ? 1 : GROUP_THREADS;
    const bool has_group = team_index() < args.bests.size();
    const auto [number, group] = primitives::divide(has_group ? team_index() : 0, args.groups);
    const auto x = line(args.x, number);
    // Past the line's end, one of the group's own keys changes nothing.
    const int64_t start = group * group_len;
    const T fill = start + group_len > x.len ? x[start] : 0;
    Pack<T, N> packs[group_len / N / team];
#pragma unroll
    for (int i = 0; i < group_len / N / team; ++i)
      packs[i] = x.template load<N>(start + (i * team + threadIdx.x) * N, fill);
    Rank<T> best = ~Rank<T>(0);
#pragma unroll
    for (const auto& keys : packs)
      best = min(best, fold(map([&](T key) { return encode(args.order, key); }, keys), Min{}));
    best = wave_reduce(best, Min{}, team);
    if (has_group && threadIdx.x == 0) args.bests[team_index()] = best;
  }
};
