// The shortest form of a kernel, which names its operands and leaves their stages to the pipeline.
#pragma once

#include "../tile/swizzled.hpp"
#include "../tile/tiled.hpp"
#include "channel.hpp"

namespace tilekit {

/// An A, and the Bs that it is multiplied by.
template <class T, int Products> struct Operands {
  using Element = T;
  static constexpr int products = Products;

  const Tiled<T>*a, *b[Products];

  /// This split's steps of `Depth`.
  template <int Depth> __device__ __forceinline__ Share<int> steps(Work work) const {
    return work.share((a->cols() + Depth - 1) / Depth);
  }
};

/// What a kernel's `operands` returns.
template <class T, class... More>
__device__ __forceinline__ Operands<T, 1 + sizeof...(More)> operands(const TiledA<T>& a,
                                                                     const TiledB<T>& b,
                                                                     const More&... more) {
  static_assert(sizeof...(More) < 3 && (detail::is_same<More, TiledB<T>> && ...),
                "a kernel has a TiledA and 1 to 3 TiledB, all of one element type");
  return {&a.k_last, {&b.k_last, &more.k_last...}};
}

namespace detail {

template <class T> __device__ const T& some();

template <class Kernel, class Args>
using OperandsOf = decltype(some<Kernel>().operands(some<Args>()));

/// Calls the kernel's `compute` with `a` and with `b(i)` for each product.
template <class Kernel, int Products, class A, class B>
__device__ __forceinline__ void compute(typename Kernel::State& state, const A& a, const B& b) {
  // nvcc 12.0 cannot skip a discarded statement that starts with a temporary.
  Kernel kernel{};
  if constexpr (Products == 1) kernel.compute(state, a, b(0));
  if constexpr (Products == 2) kernel.compute(state, a, b(0), b(1));
  if constexpr (Products == 3) kernel.compute(state, a, b(0), b(1), b(2));
}

/// Calls the kernel's `prepare`, if it has one. `int` makes this overload the better.
template <class Kernel, class Args>
__device__ __forceinline__ auto prepare(int, const Args& args, FittedWork work)
    -> decltype(some<Kernel>().prepare(args, work)) {
  Kernel{}.prepare(args, work);
}
template <class Kernel, class Args>
__device__ __forceinline__ void prepare(long, const Args&, FittedWork) {}

/// Such a kernel as one channel of K-major stages, at the policy's whole tile.
template <class Kernel> struct WholeTiles {
  using Policy = typename Kernel::Policy;
  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;

  template <class Args>
  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    using Given = OperandsOf<Kernel, Args>;
    using Own = Stage<typename Given::Element, Given::products>;
    const Given given = Kernel{}.operands(args);
    const auto steps = given.template steps<k>(work);
    const auto load = [=](auto& copy, Own& stage, int step) {
      copy(stage.a, *given.a, work.at(work.row, (steps.first + step) * k));
#pragma unroll
      for (int i = 0; i < Given::products; ++i) {
        copy(stage.b[i], *given.b[i], work.at(work.col, (steps.first + step) * k));
      }
    };
    return tilekit::channels(channel<Own, Policy::stages>(steps.count, load));
  }

  template <class Args, class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    prepare<Kernel>(0, args, {work, m, n});
    typename Kernel::State state{};
#pragma unroll 1
    for (int step = 0; step < stages.steps(); ++step) {
      const auto& stage = stages.wait();
      const auto b = [&](int i) { return operand<false>(transposed(stage.b[i])); };
      compute<Kernel, OperandsOf<Kernel, Args>::products>(state, operand<true>(stage.a), b);
      stages.release();
    }
    Kernel{}.finish(state, args, FittedWork{work, m, n});
  }

 private:
  template <class T, int Products> struct Stage {
    SharedTile<T, Extent<m, k>> a;
    SharedTile<T, Extent<n, k>> b[Products];
  };
};

}  // namespace detail
}  // namespace tilekit
