#include <tilekit/hopper.hpp>

/// Moves each tile of 8 × 4 to the mirrored row of tiles, through TMA alone.
struct Mirror {
  __device__ void operator()(const MirrorArgs& args) const {
    using namespace tilekit;
    __shared__ alignas(128) uint32_t tile[8][4];
    __shared__ uint64_t barriers[2];
    hopper::Ring ring(barriers, 1, 1, 1, 1);
    if (threadIdx.x != 0) return;
    const unsigned at = hopper::shared_address(tile);
    hopper::load_tile(at, args.x, {0, 0, int(8 * blockIdx.x), 0}, ring.reserve(sizeof(tile)));
    ring.await();
    hopper::store_tile(args.y, {0, 0, int(8 * (gridDim.x - 1 - blockIdx.x)), 0}, at);
    hopper::end_store_group();
    hopper::await_store_groups<0>();
  }
};
