// The products of wide elements: wgmma in TF32 by the warpgroup, and mma.sync of doubles by each
// warp.
#include <tilekit/hopper.hpp>
#include <tilekit/platform/sm80/mma_f64.hpp>

struct Wide {
  __device__ void operator()(const WideArgs& args) const {
    using namespace tilekit;
    using namespace tilekit::hopper;
    extern __shared__ __align__(1024) float floats[];
    for (unsigned i = threadIdx.x; i < args.memory.size(); i += 128) floats[i] = args.memory[i];
    publish_writes();
    __syncthreads();
    const Descriptor a = Descriptor::at(shared_address(floats), true);
    float sums[8] = {};
    pin(sums), begin_products();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      wgmma<float, 16, true, true>(sums, a + 32 * step, a + (8192 + 32 * step), true);
    }
    end_products(), await_products(sums);
#pragma unroll
    for (int i = 0; i < 8; ++i) args.tf32[8 * threadIdx.x + i] = sums[i];

    double* const own = &args.doubles[8 * threadIdx.x];
    Pack<double, 8> products{};
    detail::multiply_doubles(products, detail::load_packs<4>(own), detail::load_packs<4>(own + 4));
    detail::store_packs(own, products);
  }
};
