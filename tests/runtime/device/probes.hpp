#include <tilekit/tilekit.hpp>

// Each thread of the one block sums its share after dawdling, so that the host gets far ahead.
struct SlowSum {
  __device__ void operator()(const SlowSumArgs& args) const {
    for (uint32_t nap = 0; nap < args.naps; ++nap) __nanosleep(100000);
    uint32_t sum = 0;
    for (const size_t i : tilekit::grid_stride(args.x.size())) sum += args.x[i];
    atomicAdd(args.total.data(), sum);
  }
};

struct Increment {
  __device__ void operator()(const IncrementArgs& args) const {
    const size_t i = tilekit::thread_index();
    if (i < args.x.size()) args.x[i] += 1;
  }
};

// Reads what another block of the launch before wrote, through the read-only path.
struct Relay {
  __device__ void operator()(const RelayArgs& args) const {
    const size_t i = tilekit::thread_index();
    if (i < args.to.size()) args.to[i] = __ldg(args.from.data() + (args.to.size() - 1 - i)) + 1;
  }
};

struct Trap {
  __device__ void operator()(const IncrementArgs&) const { __trap(); }
};

// Passes values through 16 static bytes and the last word of the dynamic ones.
struct SharedEnds {
  __device__ void operator()(const SharedEndsArgs& args) const {
    __shared__ uint32_t fixed[4];
    extern __shared__ uint32_t dynamic[];
    const size_t last = args.dynamic_bytes / 4 - 1;
    fixed[threadIdx.x] = threadIdx.x;
    if (threadIdx.x == 0) dynamic[last] = 100;
    __syncthreads();
    args.out[threadIdx.x] = fixed[3 - threadIdx.x] + dynamic[last];
  }
};

struct Shaped {
  __device__ void operator()(const ShapedArgs& args) const { atomicAdd(args.threads.data(), 1u); }
};
