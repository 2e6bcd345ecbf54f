// Loads a tile by TMA, shows the bytes of shared memory, and stores it again. In a cluster of two,
// the first block's load is a multicast to both.
#include <tilekit/hopper.hpp>

template <class T> struct Tma {
  __device__ void operator()(const TmaArgs<T>& args) const {
    using namespace tilekit::hopper;
    extern __shared__ __align__(1024) uint8_t memory[];
    __shared__ uint64_t word;
    const Barrier done{shared_address(&word)};
    const unsigned bytes = args.shown.size() / gridDim.x,
                   tile = shared_address(memory + args.offset);
    const auto corner = [](const auto& at) { return Corner{at[0], at[1], at[2], at[3]}; };
    if (threadIdx.x == 0) done.open(1), Barrier::publish();
    sync_cluster();
    if (threadIdx.x == 0) done.arrive_expecting(bytes);
    if (threadIdx.x == 0 && blockIdx.x == 0) {
      prefetch(args.x);
      if (gridDim.x == 1) load_tile(tile, args.x, corner(args.from), done);
      if (gridDim.x == 2) load_tile(tile, args.x, corner(args.from), done, 0b11);
    }
    done.await(0);
    for (unsigned i = threadIdx.x; i < bytes; i += blockDim.x) {
      args.shown[blockIdx.x * bytes + i] = memory[args.offset + i];
    }
    if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1) {
      store_tile(args.y, corner(args.to), tile);
      end_store_group();
      await_store_groups<0>();
    }
  }
};
