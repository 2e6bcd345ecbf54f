// One product of depth 64 by a warpgroup. `memory` is the image of its operands, A and then B.
#include <tilekit/hopper.hpp>

template <class T> struct Wgmma {
  using Args = WgmmaArgs<T>;

  __device__ void operator()(const Args& args) const {
    using namespace tilekit;
    extern __shared__ __align__(1024) uint16_t halves[];
    for (unsigned i = threadIdx.x; i < args.memory.size(); i += 128)
      halves[i] = args.memory[i].bits;
    hopper::publish_writes();
    __syncthreads();
    const unsigned a = hopper::shared_address(halves);
    if (!args.a_registers.empty()) {
      held<32, true>(args, a), held<96, true>(args, a), held<128, true>(args, a);
      held<32, false>(args, a), held<64, false>(args, a), held<128, false>(args, a);
      return;
    }
    shared<16, true, true>(args, a), shared<112, true, true>(args, a);
    shared<256, true, true>(args, a), shared<192, true, false>(args, a);
    shared<64, false, true>(args, a), shared<128, false, false>(args, a);
  }

  template <int Cols, bool AIsKMajor, bool BIsKMajor>
  static __device__ __forceinline__ void shared(const Args& args, unsigned a) {
    using namespace tilekit::hopper;
    if (args.cols != Cols || args.k_major[0] != AIsKMajor || args.k_major[1] != BIsKMajor) return;
    Accumulators sums = {};
    each<Cols>(args, [&](int i, float& value) { sums[i] = value; });
    multiply<T, Cols, AIsKMajor, BIsKMajor>(sums, Descriptor::at(a, AIsKMajor),
                                            Descriptor::at(a + 8192, BIsKMajor), args.adds);
    await_products(sums);
    each<Cols>(args, [&](int i, float& value) { value = sums[i]; });
  }

  template <int Cols, bool BIsKMajor>
  static __device__ __forceinline__ void held(const Args& args, unsigned a) {
    using namespace tilekit::hopper;
    if (args.cols != Cols || args.k_major[1] != BIsKMajor) return;
    float sums[Cols / 2];
    uint32_t words[16];
    each<Cols>(args, [&](int i, float& value) { sums[i] = args.adds ? value : 0; });
#pragma unroll
    for (int i = 0; i < 16; ++i) words[i] = args.a_registers[16 * threadIdx.x + i];
    pin(sums), pin(words);
    begin_products();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const Descriptor b = Descriptor::at(a + 8192, BIsKMajor) + step * (BIsKMajor ? 32 : 2048);
      multiply_held<T, BIsKMajor, true>(sums, words + 4 * step, b);
    }
    end_products();
    await_products(sums);
    each<Cols>(args, [&](int i, float& value) { value = sums[i]; });
  }

  template <int Cols, class Visit>
  static __device__ __forceinline__ void each(const Args& args, Visit visit) {
#pragma unroll
    for (int i = 0; i < Cols / 2; ++i) visit(i, args.sums[Cols / 2 * threadIdx.x + i]);
  }
};
