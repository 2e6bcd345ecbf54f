// Stands for hipCUB, whose warps are whole waves unless they say otherwise.
#pragma once

#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "../platform/platform.hpp"

namespace hipcub {

using namespace cub;

template <class T, int Lanes = tilekit::wave_size> using WarpReduce = cub::WarpReduce<T, Lanes>;
template <class T, int Lanes = tilekit::wave_size> using WarpScan = cub::WarpScan<T, Lanes>;

}  // namespace hipcub
