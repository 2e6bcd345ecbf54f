// Shuffles and votes.
#pragma once

#include "report.hpp"

__device__ inline void shuffles(Thread& thread) {
  const int id = thread.id, lane = tilekit::lane_id();
  REPORT(__shfl_sync(whole_wave, id, 5));
  REPORT(__shfl_sync(whole_wave, id, warpSize - 1 - lane));
  REPORT(__shfl_sync(whole_wave, id, warpSize + 2));
  REPORT(__shfl_sync(whole_wave, id, 11, 8));
  REPORT(__shfl_up_sync(whole_wave, id, 3));
  REPORT(__shfl_up_sync(whole_wave, id, 3, 16));
  REPORT(__shfl_down_sync(whole_wave, id, 3));
  REPORT(__shfl_down_sync(whole_wave, id, 3, 16));
  REPORT(__shfl_xor_sync(whole_wave, id, warpSize / 2));
  REPORT(__shfl_xor_sync(whole_wave, id, 5, 8));
  REPORT(__shfl_xor_sync(whole_wave, id, 9, 8));

  const uint64_t wide = thread.input();
  REPORT(__shfl_xor_sync(whole_wave, wide, 1));
  REPORT(__shfl_xor_sync(whole_wave, id + 0.1, 1));
  REPORT(__shfl_xor_sync(whole_wave, id + 0.5f, 1));
  const f16 from_above = __shfl_down_sync(whole_wave, f16(lane), 1);
  const bf16 from_below = __shfl_up_sync(whole_wave, bf16(lane), 1);
  REPORT(from_above), REPORT(from_below);

  int sum = lane + 1;
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor_sync(whole_wave, sum, step);
  REPORT(sum);
}

__device__ inline void votes(Thread& thread) {
  const int id = thread.id, lane = tilekit::lane_id();
  const tilekit::LaneMask thirds = __ballot_sync(whole_wave, id % 3 == 0);
  REPORT(thirds), REPORT(__ballot_sync(whole_wave, 2));
  REPORT(__any_sync(whole_wave, id == 127) != 0), REPORT(__any_sync(whole_wave, id < 0) != 0);
  REPORT(__all_sync(whole_wave, id != 127) != 0), REPORT(__all_sync(whole_wave, id + 1) != 0);

  // Each side of a branch names its own lanes.
  const tilekit::LaneMask odd = __ballot_sync(whole_wave, lane % 2);
  const tilekit::LaneMask mine = lane % 2 ? odd : ~odd;
  if (lane % 2) {
    REPORT(__ballot_sync(mine, lane < 8)), REPORT(__shfl_xor_sync(mine, id, 2));
    REPORT(__all_sync(mine, lane % 2) != 0);
  } else {
    __syncwarp(mine);
    REPORT(__ballot_sync(mine, lane < 8)), REPORT(__shfl_xor_sync(mine, id, 2));
    REPORT(__all_sync(mine, lane % 2) != 0);
  }
}

// The block ends inside a wave, whose missing lanes neither vote nor hold it up.
__device__ inline void partial_waves(Thread& thread) {
  REPORT(__ballot_sync(whole_wave, 1)), REPORT(__all_sync(whole_wave, 1) != 0);
  REPORT(__shfl_sync(whole_wave, thread.id, 0));
  REPORT(__syncthreads_count(1));
}
