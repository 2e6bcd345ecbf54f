// Where functions run and variables live.
#pragma once

#define __host__
#define __device__
// The host may write it, so the compiler must not take its first value for the only one.
#define __constant__ __attribute__((used, retain))
#define __grid_constant__
#define __global__ __attribute__((visibility("default")))
#ifdef TILEKIT_DETAIL_CPU_HOOKED
#define __forceinline__ inline __attribute__((always_inline))
#else
// The entry inlines everything. What g++ must inline sooner keeps the narrow vectors of its own
// target.
#define __forceinline__ inline
#endif
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#ifndef __clang__
#define __builtin_assume(...) void()
#endif
// Empty, because the standard library spells an attribute so.
#define __noinline__

#ifdef TILEKIT_DETAIL_CPU_CHECKED
// `used` keeps the reads of a variable that nothing writes, and the reverse.
#define __shared__ __attribute__((used)) thread_local
#else
#define __shared__ thread_local
#endif

// Marks the machinery around a kernel, whose accesses are not the kernel's.
#if !defined(TILEKIT_DETAIL_CPU_HOOKED)
#define TILEKIT_DETAIL_CPU_UNHOOKED
#elif defined(__clang__)
#define TILEKIT_DETAIL_CPU_UNHOOKED __attribute__((noinline, disable_sanitizer_instrumentation))
#else
#define TILEKIT_DETAIL_CPU_UNHOOKED __attribute__((noipa, no_sanitize("thread", "undefined")))
#endif

// Marks a function whose return address must tell one call from another.
#ifdef __clang__
#define TILEKIT_DETAIL_CPU_CALL_SITE __attribute__((noinline, nomerge, not_tail_called))
#else
#define TILEKIT_DETAIL_CPU_CALL_SITE __attribute__((noipa))
#endif
