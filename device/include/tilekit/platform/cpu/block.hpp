// A thread's place in the grid, and the ways in which it waits for its block or gives up.
#pragma once

#include "../vector_types.hpp"
#include "abi.hpp"
#include "qualifiers.hpp"
#include "trail.hpp"

// Editors see these headers without the build's flags.
#ifndef TILEKIT_DETAIL_CPU_WAVE_SIZE
#define TILEKIT_DETAIL_CPU_WAVE_SIZE 32
#endif

namespace tilekit {
/// The lanes of a wave.
inline constexpr int wave_size = TILEKIT_DETAIL_CPU_WAVE_SIZE;
}  // namespace tilekit

inline constexpr int warpSize = tilekit::wave_size;

// Private to the unit, so that the compiler knows that no pointer reaches them and keeps them in
// registers. Every thread-local whose symbol lacks this prefix is `__shared__` memory.
static thread_local uint3 threadIdx __asm__("tilekit_cpu_thread_index");
static thread_local uint3 blockIdx __asm__("tilekit_cpu_block_index");
static thread_local dim3 blockDim __asm__("tilekit_cpu_block_size"){0, 0, 0};
static thread_local dim3 gridDim __asm__("tilekit_cpu_grid_size"){0, 0, 0};

namespace tilekit::detail::cpu {

/// Whether the running thread has waited, so that other fibers have started the threads after it.
static thread_local bool interrupted __asm__("tilekit_cpu_interrupted");

extern "C" {

__thread Current tilekit_cpu_current;

TILEKIT_DETAIL_CPU_UNHOOKED __attribute__((used, noinline)) inline Tally tilekit_cpu_suspend(
    Wait* wait) {
  const unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
  Current& current = tilekit_cpu_current;
  const void* const fiber = current.fiber;
  wait->thread = x + blockDim.x * (y + blockDim.y * z);
  wait->block = current.block;
  Trail* const trail = current.trail;
  current.trail = nullptr;
  const Tally tally = current.launch->suspend(fiber, wait);
  current.fiber = fiber, current.trail = trail;
  threadIdx.x = x, threadIdx.y = y, threadIdx.z = z;
  interrupted = true;
  return tally;
}

}  // extern "C"

TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE inline Tally barrier(bool predicate) {
  Wait wait{Reason::barrier, 0, 0, uintptr_t(__builtin_return_address(0)), predicate};
  return tilekit_cpu_suspend(&wait);
}

/// Lets the block's other threads run.
TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE inline void pause(const void* polled) {
  Wait wait{Reason::poll, 0, 0, uintptr_t(__builtin_return_address(0))};
  wait.value = tilekit_cpu_current.changed_memory;
  wait.address = uintptr_t(polled);
  tilekit_cpu_current.changed_memory = false;
  tilekit_cpu_suspend(&wait);
}

[[noreturn]] TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE inline void trap(
    const char* file, unsigned line) {
  Wait wait{Reason::trap, 0, 0, uintptr_t(__builtin_return_address(0)), line};
  wait.file = file;
  tilekit_cpu_suspend(&wait);
  __builtin_unreachable();
}

/// The word of the grid's barrier. If there is none and it `is_needed`, the launch fails.
TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE inline uint64_t* grid_arrivals(
    bool is_needed) {
  uint64_t* const arrivals = tilekit_cpu_current.launch->arrivals;
  Wait wait{Reason::uncooperative, 0, 0, uintptr_t(__builtin_return_address(0))};
  if (!arrivals && is_needed) tilekit_cpu_suspend(&wait);
  return arrivals;
}

}  // namespace tilekit::detail::cpu

__forceinline__ void __syncthreads() { tilekit::detail::cpu::barrier(false); }
__forceinline__ int __syncthreads_count(int predicate) {
  return tilekit::detail::cpu::barrier(predicate != 0).agreed;
}
__forceinline__ int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__forceinline__ int __syncthreads_and(int predicate) {
  const auto tally = tilekit::detail::cpu::barrier(predicate != 0);
  return tally.agreed == tally.arrived;
}

__forceinline__ void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
__forceinline__ void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__forceinline__ void __threadfence_system() { __threadfence(); }

/// CUDA allows a sleep of any length from none to twice the time asked for.
__forceinline__ void __nanosleep(unsigned) { tilekit::detail::cpu::pause(nullptr); }

[[noreturn]] __forceinline__ void __trap(const char* file = __builtin_FILE(),
                                         unsigned line = __builtin_LINE()) {
  tilekit::detail::cpu::trap(file, line);
}
