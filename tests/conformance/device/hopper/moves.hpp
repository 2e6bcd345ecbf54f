// The instructions that move data or order threads. A cluster has 4 blocks of 128 threads, and each
// thread has 8 words of `x` and of `y`.
#include <tilekit/hopper.hpp>
#include <tilekit/platform/sm80/cp_async_zfill.hpp>

struct Moves {
  using Words = uint4[2];

  __device__ void operator()(const MovesArgs& args) const {
    using namespace tilekit;
    __shared__ uint4 packs[2][128];
    const unsigned self = threadIdx.x;
    const Words& x = reinterpret_cast<const Words*>(args.x.data())[thread_index()];
    Words& y = reinterpret_cast<Words*>(args.y.data())[thread_index()];
    switch (args.instruction) {
      case Move::CpAsync:
        copy_async(&packs[0][self], &x[0]), end_copy_group();
        end_copy_group();
        copy_async(&packs[1][self], &x[1]), end_copy_group();
        await_copy_groups<2>();
        y[0] = packs[0][self];
        await_copies();
        __syncthreads();
        y[1] = packs[1][127 - self];
        break;
      case Move::CpAsyncZeroFill:
        packs[0][self] = packs[1][self] = make_uint4(~0u, ~0u, ~0u, ~0u);
        copy_async(&packs[0][self], &x[0], self % 17), copy_async(&packs[1][self], &x[1], 0);
        await_copies();
        y[0] = packs[0][self], y[1] = packs[1][self];
        break;
      case Move::CpAsyncPredicated:
        packs[0][self] = x[1];
        detail::copy_async_or_zeros(&packs[0][self], &x[0], self % 3 == 0);
        await_copies();
        y[0] = y[1] = packs[0][self];
        break;
      case Move::CpAsyncElements:
        packs[0][self] = x[1];
        detail::copy_element_or_zero(&packs[0][self].y, &x[0].x, self % 3 == 0);
        detail::copy_element_or_zero(reinterpret_cast<uint2*>(&packs[0][self]) + 1,
                                     reinterpret_cast<const uint2*>(x), self % 3 == 1);
        await_copies();
        y[0] = y[1] = packs[0][self];
        break;
      case Move::Ldmatrix:
        packs[0][self] = x[0];
        __syncthreads();
        y[0] = load_matrices(&packs[0][self * 5 % 128]);
        y[1] = load_matrices<true>(&packs[0][self * 5 % 128]);
        break;
      case Move::Stmatrix:
        store_matrices(&packs[0][self * 5 % 128], x[0]);
        store_matrices<true>(&packs[1][self * 5 % 128], x[1]);
        __syncthreads();
        y[0] = packs[0][self], y[1] = packs[1][self];
        break;
      case Move::NamedBarriers:
        return pass_along_warps(x, y);
      case Move::Mbarriers:
        return hand_over(packs[0], x, y);
      case Move::StAsync:
        return exchange(x, y);
    }
  }

  /// Each warp adds its words to those of the warp before it. They go through global memory, as
  /// racecheck sees no order in these barriers.
  static __device__ void pass_along_warps(const Words& x, Words& y) {
    using namespace tilekit::hopper;
    const unsigned self = threadIdx.x, warp = self / 32;
    const Words* block = &y - self;
    if (warp > 0) sync_named<64>(warp);
    y[0].x = x[0].x + (warp > 0 ? block[self - 32][0].x : 0);
    if (warp < 3) arrive_named<64>(warp + 1);
    sync_named<128>(15);
    const unsigned mirrored = block[127 - self][0].x;
    sync_named<128>(15);
    y[0].x = mirrored;
  }

  /// Over three phases, the first two warps give the others a word each.
  static __device__ void hand_over(uint4* packs, const Words& x, Words& y) {
    using namespace tilekit::hopper;
    __shared__ uint64_t barriers[2];
    const Barrier full{shared_address(barriers)}, empty{shared_address(barriers + 1)};
    const unsigned self = threadIdx.x;
    if (self == 0) full.open(64), empty.open(64);
    __syncthreads();
    for (int phase = 0; phase < 3; ++phase) {
      if (self < 64) {
        empty.await(phase % 2 ^ 1);
        packs[self].x = (&x[0].x)[phase];
        full.arrive();
      } else {
        full.await(phase % 2);
        (&y[0].x)[phase] = packs[127 - self].x;
        empty.arrive();
      }
    }
  }

  /// Each thread sends a word to the next block of the cluster, and two to the one after.
  static __device__ void exchange(const Words& x, Words& y) {
    using namespace tilekit;
    __shared__ detail::Inbox inbox;
    __shared__ float narrow[128];
    __shared__ double wide[128];
    const unsigned self = threadIdx.x, rank = blockIdx.x % 4;
    if (self == 0) inbox.open();
    hopper::sync_cluster();
    if (self == 0) inbox.expect(128 * 12);
    inbox.send((rank + 1) % 4, narrow + self, __uint_as_float(x[0].x));
    inbox.send((rank + 2) % 4, wide + self, reinterpret_cast<const double&>(x[1]));
    inbox.await(0);
    y[0].x = __float_as_uint(narrow[self]);
    reinterpret_cast<double&>(y[1]) = wide[self];
  }
};
