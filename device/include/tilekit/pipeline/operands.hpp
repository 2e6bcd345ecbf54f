// The shortest form of a kernel, which names its operands and leaves their stages to the pipeline.
#pragma once

#include "../tile/swizzled.hpp"
#include "../tile/target.hpp"
#include "../tile/tiled.hpp"
#include "channel.hpp"

namespace tilekit {

/// An A, and the Bs that it is multiplied by.
template <class T, int Products, bool Gathers = false> struct Operands {
  using Element = T;
  static constexpr int products = Products;
  static constexpr bool gathers = Gathers;

  const Tiled<T>*a, *b[Products];
  /// Of A's rows, if it gathers.
  Slice<int> indices;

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

/// The same with an A of gathered rows.
template <class T, class... More>
__device__ __forceinline__ Operands<T, 1 + sizeof...(More), true> operands(const Gathered<T>& a,
                                                                           const TiledB<T>& b,
                                                                           const More&... more) {
  static_assert(sizeof...(More) < 2 && (detail::is_same<More, TiledB<T>> && ...),
                "gathered rows go with 1 or 2 TiledB of their element type");
  return {&a.source, {&b.k_last, &more.k_last...}, a.indices};
}

namespace detail {

template <class T> __device__ const T& some();

template <class Kernel, class = void> inline constexpr bool has_groups = false;
template <class Kernel>
inline constexpr bool has_groups<Kernel, enable_if_t<sizeof(&Kernel::groups) != 0>> = true;

/// Rows past the last group take no step.
template <class Kernel, class Given>
__device__ __forceinline__ Share<int> steps_of(const Given& given, Work work) {
  if (has_groups<Kernel> && work.inner >= given.b[0]->shape(1)) return {};
  return given.template steps<Kernel::Policy::k>(work);
}

template <class Kernel, class Args>
using OperandsOf = decltype(some<Kernel>().operands(some<Args>()));

/// Calls `compute` with the step, with `a` and with `b(i)` for each product.
template <int Products, class Compute, class A, class B>
__device__ __forceinline__ void compute_step(const Compute& compute, int step, const A& a,
                                             const B& b) {
  if constexpr (Products == 1) compute(step, a, b(0));
  if constexpr (Products == 2) compute(step, a, b(0), b(1));
  if constexpr (Products == 3) compute(step, a, b(0), b(1), b(2));
}

/// Calls the kernel's `prepare`, if it has one. `int` makes this overload the better.
template <class Kernel, class Args>
__device__ __forceinline__ auto prepare(int, const Args& args, FittedWork work)
    -> decltype(some<Kernel>().prepare(args, work)) {
  Kernel{}.prepare(args, work);
}
template <class Kernel, class Args>
__device__ __forceinline__ void prepare(long, const Args&, FittedWork) {}

/// Hands one tile's mainloop to the kernel's `consume`, or else runs it with its `compute`.
template <class Kernel, class Args, class Loop>
__device__ __forceinline__ auto consume_tile(int, const Args& args, FittedWork work, Loop& mainloop)
    -> decltype(some<Kernel>().consume(args, work, mainloop)) {
  Kernel{}.consume(args, work, mainloop);
}
template <class Kernel, class Args, class Loop>
__device__ __forceinline__ void consume_tile(long, const Args& args, FittedWork work,
                                             Loop& mainloop) {
  prepare<Kernel>(0, args, work);
  typename Kernel::State state{};
  mainloop([&](int, const auto&... each)
               __attribute__((always_inline)) { Kernel{}.compute(state, each...); });
  Kernel{}.finish(state, args, work);
}

/// Such a kernel as one channel of K-major stages, at the policy's whole tile.
template <class Kernel> struct WholeTiles {
  using Policy = typename Kernel::Policy;
  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;

  template <class Args>
  __device__ __forceinline__ auto channels(const Args& args, Work work) const {
    using Given = OperandsOf<Kernel, Args>;
    using Own = Stage<typename Given::Element, Given::products>;
    const Given given = Kernel{}.operands(args);
    const auto steps = steps_of<Kernel>(given, work);
    const auto load = [=](auto& copy, Own& stage, int step) {
      const Coord at = work.at(work.row, (steps.first + step) * k);
      if constexpr (Given::gathers) {
        copy(stage.a, Gathered<typename Given::Element>{*given.a, given.indices}, at);
      } else {
        copy(stage.a, *given.a, at);
      }
#pragma unroll
      for (int i = 0; i < Given::products; ++i) {
        copy(stage.b[i], *given.b[i], work.at(work.col, (steps.first + step) * k));
      }
    };
    return tilekit::channels(channel<Own, Policy::stages>(steps.count, load));
  }

  template <class Args, class Stages>
  __device__ __forceinline__ void consume(const Args& args, Work work, Stages& stages) const {
    const auto given = Kernel{}.operands(args);
    Loop<Stages, OperandsOf<Kernel, Args>::products> mainloop{stages,
                                                              steps_of<Kernel>(given, work)};
    consume_tile<Kernel>(0, args, {work, has_groups<Kernel> ? work.group_rows : m, n}, mainloop);
  }

 private:
  template <class Stages, int Products> struct Loop {
    Stages& stages;
    Share<int> steps;

    template <class Compute, int Later = 1>
    __device__ __forceinline__ void operator()(const Compute& compute, InFlight<Later> = {}) {
#pragma unroll 1
      for (int step = 0; step < stages.steps(); ++step) {
        const auto& stage = stages.wait();
        const auto b = [&](int i) { return operand<false>(transposed(stage.b[i])); };
        compute_step<Products>(compute, steps.first + step, operand<true>(stage.a), b);
        stages.release();
      }
    }
  };

  template <class T, int Products> struct Stage {
    SharedTile<T, Extent<m, k>> a;
    SharedTile<T, Extent<n, k>> b[Products];
  };
};

}  // namespace detail
}  // namespace tilekit
