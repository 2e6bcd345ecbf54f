// Right ways to wait through `volatile` memory. Each block's last thread stores 42.
#include <tilekit/tilekit.hpp>

struct Flags {
  __device__ void operator()(const FlagsArgs& args) const {
    __shared__ volatile int flags[128], data[128];
    const unsigned self = threadIdx.x, last = blockDim.x - 1;
    flags[self] = data[self] = 0;
    __syncthreads();
    int value = 0;
    switch (args.idiom) {
      case Idiom::FencedFlag:
      case Idiom::FlagTestedOnce:
        if (self == last - 1) data[0] = 42, __threadfence_block(), flags[0] = 1;
        if (self != last) break;
        while (args.idiom == Idiom::FencedFlag && flags[0] == 0) continue;
        value = flags[0] != 0 ? data[0] : 42;
        break;
      case Idiom::Mailbox:
        if (self == 0) flags[0] = 42;
        while (self == last && (value = flags[0]) == 0) continue;
        break;
      case Idiom::NeighboursFlags:
        data[self] = 42, __threadfence_block(), flags[self] = 1;
        while (flags[self ^ 1] == 0) continue;
        value = data[self ^ 1];
        break;
      case Idiom::GridBarrier:
        // Each block's shared memory must outlast the others' turns.
        if (self == 0)
          data[0] = blockIdx.x, args.cells[1 + blockIdx.x] = 42 - (blockIdx.x + 1) % gridDim.x;
        meet_grid(args.cells.data());
        value = data[0] + args.cells[1 + (blockIdx.x + gridDim.x - 1) % gridDim.x];
    }
    if (self == last) args.y[blockIdx.x] = value;
  }

  static __device__ void meet_grid(int* count) {
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(count, 1);
      while (*static_cast<volatile int*>(count) != gridDim.x) continue;
      __threadfence();
    }
    __syncthreads();
  }
};
