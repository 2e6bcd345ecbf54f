// The loop that runs a kernel's threads, and the descriptor through which the back end finds it.
#pragma once

#include "block.hpp"

namespace tilekit::detail::cpu {

#ifdef TILEKIT_DETAIL_CPU_HOOKED
// A kernel inlined into the loop would lose its hooks.
#define TILEKIT_DETAIL_CPU_KERNEL TILEKIT_DETAIL_CPU_CALL_SITE
#define TILEKIT_DETAIL_CPU_LOOP TILEKIT_DETAIL_CPU_UNHOOKED
#else
// With the whole kernel in the loop, a thread that never waits costs one iteration.
#define TILEKIT_DETAIL_CPU_KERNEL
#define TILEKIT_DETAIL_CPU_LOOP __attribute__((flatten))
#endif

/// `Kernel` holds a copy of the parameters, which no store of a thread can alias.
template <class Kernel>
TILEKIT_DETAIL_CPU_LOOP void run(const Launch* launch, const Span* some, const void* fiber) {
  const Extent grid = launch->grid, size = launch->block;
  const Span span = *some;
  Current& current = tilekit_cpu_current;
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  // Large parameters are copied by `memcpy`, whose hook must not take that for the kernel's access.
  current.launch = nullptr;
  asm volatile("" ::: "memory");
#endif
  const Kernel kernel(launch->parameters);
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  asm volatile("" ::"r"(&kernel) : "memory");
#endif
  current.launch = launch;
  current.fiber = fiber;
  interrupted = false;
  gridDim.x = grid.x, gridDim.y = grid.y, gridDim.z = grid.z;
  blockDim.x = size.x, blockDim.y = size.y, blockDim.z = size.z;

  const uint64_t block_row = span.first_block / grid.x;
  Extent block{uint32_t(span.first_block % grid.x), uint32_t(block_row % grid.y),
               uint32_t(block_row / grid.y)};
  const uint32_t row = span.first_thread / size.x;
  const Extent first{span.first_thread % size.x, row % size.y, row / size.y};

  for (uint64_t index = span.first_block; index != span.end_block; ++index) {
    current.block = index;
    blockIdx.x = block.x, blockIdx.y = block.y, blockIdx.z = block.z;
    uint32_t x = first.x, y = first.y, z = first.z;
    for (uint32_t left = span.end_thread - span.first_thread; left != 0; x = 0) {
      const uint32_t end = left < size.x - x ? x + left : size.x;
      left -= end - x;
      threadIdx.y = y, threadIdx.z = z;
      do {
        threadIdx.x = x;
#ifdef TILEKIT_DETAIL_CPU_TRACED
        Trail trail;
        trail.clear(), current.trail = &trail;
        kernel();
        current.trail = nullptr;
#else
        kernel();
#endif
        if (interrupted) return;
      } while (++x != end);
      if (++y == size.y) y = 0, ++z;
    }
    if (++block.x == grid.x) {
      block.x = 0;
      if (++block.y == grid.y) block.y = 0, ++block.z;
    }
  }
}

#if defined(__x86_64__) && !defined(__AVX2__) && !defined(TILEKIT_DETAIL_CPU_HOOKED)
/// With no FMA, so that each processor gives the same bits.
template <class Kernel>
__attribute__((target("avx2"), flatten)) void run_with_avx2(const Launch* launch, const Span* some,
                                                            const void* fiber) {
  run<Kernel>(launch, some, fiber);
}

template <class Kernel> void run_widest(const Launch* launch, const Span* some, const void* fiber) {
  (__builtin_cpu_supports("avx2") ? run_with_avx2<Kernel> : run<Kernel>)(launch, some, fiber);
}

/// A functor that says that it `vectorizes` is compiled twice. `int` makes this overload the
/// better.
template <class Functor, class Kernel, class = enable_if_t<Functor::vectorizes>>
constexpr auto loop_of(int) {
  return run_widest<Kernel>;
}
#endif

template <class Functor, class Kernel> constexpr auto loop_of(long) { return run<Kernel>; }

template <class Functor, class Args> struct FunctorKernel {
  static constexpr size_t sizes[] = {sizeof(Args)};
  const Args args;

  TILEKIT_DETAIL_CPU_UNHOOKED explicit FunctorKernel(const void* const* parameters)
      : args(*static_cast<const Args*>(parameters[0])) {}
  TILEKIT_DETAIL_CPU_KERNEL void operator()() const { Functor{}(args); }
};

template <class... Parameters> struct Values {
  TILEKIT_DETAIL_CPU_UNHOOKED explicit Values(const void* const*) {}
  template <auto function, class... Earlier> void apply(const Earlier&... earlier) const {
    function(earlier...);
  }
};

template <class First, class... Rest> struct Values<First, Rest...> {
  const First first;
  const Values<Rest...> rest;

  TILEKIT_DETAIL_CPU_UNHOOKED explicit Values(const void* const* parameters)
      : first(*static_cast<const First*>(parameters[0])), rest(parameters + 1) {}
  template <auto function, class... Earlier> void apply(const Earlier&... earlier) const {
    rest.template apply<function>(earlier..., first);
  }
};

template <auto function, class... Parameters> struct GlobalKernel : Values<Parameters...> {
  // The last is there because an array cannot be empty.
  static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

  TILEKIT_DETAIL_CPU_UNHOOKED explicit GlobalKernel(const void* const* parameters)
      : Values<Parameters...>(parameters) {}
  TILEKIT_DETAIL_CPU_KERNEL void operator()() const { this->template apply<function>(); }
};

template <auto function, class... Parameters> constexpr Entry entry_of(void (*)(Parameters...)) {
  using Kernel = GlobalKernel<function, Parameters...>;
  return {run<Kernel>, 1024, sizeof...(Parameters), Kernel::sizes};
}

#undef TILEKIT_DETAIL_CPU_LOOP
#undef TILEKIT_DETAIL_CPU_KERNEL

}  // namespace tilekit::detail::cpu

#define TILEKIT_DETAIL_CPU_EXPORT_ENTRY(symbol)     \
  extern "C" __attribute__((visibility("default"))) \
  const ::tilekit::detail::cpu::Entry tilekit_entry_##symbol

#define TILEKIT_DETAIL_ENTRY(symbol, max_threads, min_blocks, Functor, Args)                    \
  TILEKIT_DETAIL_CPU_EXPORT_ENTRY(symbol) = {                                                   \
      ::tilekit::detail::cpu::loop_of<Functor,                                                  \
                                      ::tilekit::detail::cpu::FunctorKernel<Functor, Args>>(0), \
      max_threads, 1, ::tilekit::detail::cpu::FunctorKernel<Functor, Args>::sizes};

/// The entry of a `__global__` function. The compiler's driver adds one for each that it finds.
#define TILEKIT_DETAIL_CPU_GLOBAL(symbol, ...) \
  TILEKIT_DETAIL_CPU_EXPORT_ENTRY(symbol) =    \
      ::tilekit::detail::cpu::entry_of<__VA_ARGS__>(__VA_ARGS__);
