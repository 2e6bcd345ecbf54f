// What a unit leaves undefined: the calls that the compiler inserts, and the parts of the C library
// that must behave otherwise in a kernel. A small second unit, the glue, compiles those that are
// needed; a kernel includes this file only so that editing it rebuilds the image.
#pragma once

#ifdef TILEKIT_DETAIL_CPU_GLUE

#include <stdarg.h>

#include "abi.hpp"
#include "trail.hpp"

#define TILEKIT_DETAIL_CPU_EXPORT extern "C" __attribute__((visibility("default")))

#define TILEKIT_DETAIL_CPU_USE_HOOK(name) \
  __attribute__((used)) static const auto use_##name = ::tilekit::detail::cpu::name;
#define TILEKIT_DETAIL_CPU_STATIC_SHARED(entry, bytes) \
  TILEKIT_DETAIL_CPU_EXPORT const size_t tilekit_shared_##entry = bytes;

// The most that any CPU device allows, and room for an overrun to be named as one.
#define TILEKIT_DETAIL_CPU_DYNAMIC_SHARED                            \
  extern "C" {                                                       \
  alignas(1024) __thread char tilekit_cpu_dynamic_shared[256 << 10]; \
  }
#define TILEKIT_DETAIL_CPU_DYNAMIC_SHARED_ALIAS(index, symbol)  \
  extern __thread char alias_##index[256 << 10] __asm__(symbol) \
      __attribute__((alias("tilekit_cpu_dynamic_shared")));

#define TILEKIT_DETAIL_CALLER uintptr_t(__builtin_return_address(0))

namespace tilekit::detail::cpu {

extern "C" {
extern __thread Current tilekit_cpu_current;
Tally tilekit_cpu_suspend(Wait*);
int vprintf(const char*, va_list);
int fflush(void*);
}

[[noreturn]] inline void stop(Wait wait) {
  tilekit_cpu_suspend(&wait);
  __builtin_unreachable();
}

inline bool is_local(const volatile void* address) {
  const char here = 0;
  return (uintptr_t(address) ^ uintptr_t(&here)) < stack_slot_bytes;
}

/// Gives the stack pointer.
inline uintptr_t need_stack(uintptr_t pc) {
  const auto here = uintptr_t(__builtin_frame_address(0));
  if (here % stack_slot_bytes < stack_reserve_bytes) stop({Reason::overflow, 0, 0, pc});
  return here;
}

[[noreturn]] inline void end_process(const char* function, uintptr_t pc) {
  Wait wait{Reason::trap, 0, 0, pc};
  wait.text = function;
  stop(wait);
}

#ifdef TILEKIT_DETAIL_CPU_CHECKED
inline Checker* checker() { return tilekit_cpu_current.launch->checker; }

inline void check(const volatile void* address, size_t bytes, Access access, uintptr_t pc) {
  if (!tilekit_cpu_current.launch) return;
  Checker* const to = checker();
  auto rule = to->access;
  if (is_local(address) && is_local(static_cast<const volatile char*>(address) + bytes)) {
    if (!to->watches_registers) return;
    rule = to->access_register;
  }
  if (!rule(to, uintptr_t(address), bytes, access, pc)) stop({Reason::refused, 0, 0, pc});
}
// A static's initializer runs as the image is loaded, outside any launch.
inline void fence(bool device_wide) {
  if (tilekit_cpu_current.launch) checker()->fence(checker(), device_wide);
}
inline void call(uintptr_t from) {
  if (tilekit_cpu_current.launch) checker()->call(checker(), from, need_stack(from));
}
inline void leave() {
  if (tilekit_cpu_current.launch) checker()->leave(checker());
}
#else
inline void check(const volatile void*, size_t, Access, uintptr_t) {}
inline void fence(bool) {}
inline void call(uintptr_t) {}
inline void leave() {}
#endif

/// Gives the thread's number.
inline uint32_t take_turns(const volatile void* polled, uintptr_t pc) {
  Wait wait{Reason::poll, 0, 0, pc, tilekit_cpu_current.changed_memory, uintptr_t(polled)};
  tilekit_cpu_current.changed_memory = false;
  tilekit_cpu_suspend(&wait);
  return wait.thread;
}

/// Every other thread gets a turn first: this one may be waiting for them, or count on lockstep.
inline void check_volatile(const void* address, size_t bytes, Access access, uintptr_t pc) {
  if (is_local(address)) return check(address, bytes, access, pc);
  const bool writes = access == Access::volatile_write;
  tilekit_cpu_current.changed_memory |= writes;
  [[maybe_unused]] const uint32_t thread = take_turns(address, pc);
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  // A write comes late, and later in some threads than in their partners, so that a thread that
  // waits for it is seen to poll. That is how the checker tells a flag from data.
  for (int turns = writes ? 4 << __builtin_parity(thread) : 0; turns > 0; --turns) {
    tilekit_cpu_current.changed_memory = true;
    take_turns(address, pc);
  }
#endif
  check(address, bytes, access, pc);
}

template <class T, class Operation>
T atomically(volatile T* address, Access access, int order, uintptr_t pc, Operation operation) {
  if (order >= __ATOMIC_RELEASE && access != Access::atomic_read) fence(true);
  if (uintptr_t(address) % sizeof(T) != 0) {
    stop({Reason::misaligned, 0, 0, pc, sizeof(T), uintptr_t(address)});
  }
  check(address, sizeof(T), access, pc);
  const T old = operation();
  if (access != Access::atomic_read && old != __atomic_load_n(address, __ATOMIC_RELAXED)) {
    tilekit_cpu_current.changed_memory = true;
  } else if (++tilekit_cpu_current.idle_polls % polls_per_turn == 0) {
    take_turns(address, pc);
  }
  return old;
}

template <class T> T swap_if(volatile T* address, T expected, T value, int order, uintptr_t pc) {
  return atomically(address, Access::compare, order, pc, [&] {
    if (__atomic_load_n(address, __ATOMIC_RELAXED) == expected) {
      check(address, sizeof(T), Access::atomic_update, pc);
    }
    return __sync_val_compare_and_swap(address, expected, value);
  });
}

struct SourceLocation {
  const char* file;
  uint32_t line, column;
};

struct TypeDescriptor {
  uint16_t kind;
  uint16_t signed_and_log_bits;
  char name[1];
};

struct TypeMismatch {
  SourceLocation location;
  const TypeDescriptor* type;
  uint8_t log_alignment;
};

struct FloatCast {
  SourceLocation location;
  const TypeDescriptor *from, *to;
};

struct OutOfBounds {
  SourceLocation location;
  const TypeDescriptor *array, *index;
};

#define TILEKIT_DETAIL_ACCESS_HOOKS(prefix, bytes)                                 \
  inline void __tsan_##prefix##read##bytes(void* address) {                        \
    check(address, bytes, Access::read, TILEKIT_DETAIL_CALLER);                    \
  }                                                                                \
  inline void __tsan_##prefix##write##bytes(void* address) {                       \
    check(address, bytes, Access::write, TILEKIT_DETAIL_CALLER);                   \
  }                                                                                \
  inline void __tsan_##prefix##volatile_read##bytes(void* address) {               \
    check_volatile(address, bytes, Access::volatile_read, TILEKIT_DETAIL_CALLER);  \
  }                                                                                \
  inline void __tsan_##prefix##volatile_write##bytes(void* address) {              \
    check_volatile(address, bytes, Access::volatile_write, TILEKIT_DETAIL_CALLER); \
  }
#define TILEKIT_DETAIL_SIZED_HOOKS(bytes) \
  TILEKIT_DETAIL_ACCESS_HOOKS(, bytes) TILEKIT_DETAIL_ACCESS_HOOKS(unaligned_, bytes)

#define TILEKIT_DETAIL_UPDATE_HOOK(bits, name, access, builtin)                         \
  inline uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t* address,  \
                                                     uint##bits##_t value, int order) { \
    return atomically(address, Access::access, order, TILEKIT_DETAIL_CALLER,            \
                      [=] { return builtin(address, value, __ATOMIC_SEQ_CST); });       \
  }
#define TILEKIT_DETAIL_SWAP_HOOK(bits, T, strength)                                              \
  inline int __tsan_atomic##bits##_compare_exchange_##strength(volatile T* address, T* old,      \
                                                               T value, int order, int) {        \
    const T expected = *old;                                                                     \
    return (*old = swap_if(address, expected, value, order, TILEKIT_DETAIL_CALLER)) == expected; \
  }
#define TILEKIT_DETAIL_ATOMIC_HOOKS(bits, T)                                                    \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, store, atomic_write, __atomic_exchange_n)                    \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, exchange, exchange, __atomic_exchange_n)                     \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, fetch_add, atomic_update, __atomic_fetch_add)                \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, fetch_sub, atomic_update, __atomic_fetch_sub)                \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, fetch_and, atomic_update, __atomic_fetch_and)                \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, fetch_or, atomic_update, __atomic_fetch_or)                  \
  TILEKIT_DETAIL_UPDATE_HOOK(bits, fetch_xor, atomic_update, __atomic_fetch_xor)                \
  TILEKIT_DETAIL_SWAP_HOOK(bits, T, strong)                                                     \
  TILEKIT_DETAIL_SWAP_HOOK(bits, T, weak)                                                       \
  inline T __tsan_atomic##bits##_compare_exchange_val(volatile T* address, T expected, T value, \
                                                      int order, int) {                         \
    return swap_if(address, expected, value, order, TILEKIT_DETAIL_CALLER);                     \
  }                                                                                             \
  inline T __tsan_atomic##bits##_load(volatile T* address, int order) {                         \
    return atomically(address, Access::atomic_read, order, TILEKIT_DETAIL_CALLER,               \
                      [=] { return __atomic_load_n(address, __ATOMIC_SEQ_CST); });              \
  }

extern "C" {

inline void __tsan_init() {}
inline void __tsan_func_entry(void* from) {
  if (Trail* const trail = tilekit_cpu_current.trail)
    trail->call(uintptr_t(from), __builtin_frame_address(0));
  call(uintptr_t(from));
}
inline void __tsan_func_exit() {
  if (Trail* const trail = tilekit_cpu_current.trail) trail->leave();
  leave();
}
inline void __sanitizer_cov_trace_pc() {
  if (Trail* const trail = tilekit_cpu_current.trail)
    trail->enter_block(TILEKIT_DETAIL_CALLER, __builtin_frame_address(0));
}
inline void tilekit_cpu_needs_trail() {}
inline void __tsan_vptr_read(void*) {}
inline void __tsan_vptr_update(void*, void*) {}

TILEKIT_DETAIL_SIZED_HOOKS(1)
TILEKIT_DETAIL_SIZED_HOOKS(2)
TILEKIT_DETAIL_SIZED_HOOKS(4)
TILEKIT_DETAIL_SIZED_HOOKS(8)
TILEKIT_DETAIL_SIZED_HOOKS(16)

inline void __tsan_read_range(void* address, size_t bytes) {
  check(address, bytes, Access::read, TILEKIT_DETAIL_CALLER);
}
inline void __tsan_write_range(void* address, size_t bytes) {
  check(address, bytes, Access::write, TILEKIT_DETAIL_CALLER);
}

TILEKIT_DETAIL_ATOMIC_HOOKS(8, uint8_t)
TILEKIT_DETAIL_ATOMIC_HOOKS(16, uint16_t)
TILEKIT_DETAIL_ATOMIC_HOOKS(32, uint32_t)
TILEKIT_DETAIL_ATOMIC_HOOKS(64, uint64_t)

inline void __tsan_atomic_signal_fence(int) { fence(false); }
inline void __tsan_atomic_thread_fence(int) {
  fence(true);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

// The link sends the unit's calls of `memcpy` and its kin here, and these on to the C library.
#ifdef TILEKIT_DETAIL_CPU_CHECKED
void* __real_memmove(void*, const void*, size_t);
void* __real_memset(void*, int, size_t);
#else
#define __real_memmove __builtin_memmove
#define __real_memset __builtin_memset
#endif

#define TILEKIT_DETAIL_MEMORY_HOOKS(prefix)                        \
  TILEKIT_DETAIL_COPY_HOOK(prefix##memcpy)                         \
  TILEKIT_DETAIL_COPY_HOOK(prefix##memmove)                        \
  inline void* prefix##memset(void* to, int value, size_t bytes) { \
    check(to, bytes, Access::write, TILEKIT_DETAIL_CALLER);        \
    return __real_memset(to, value, bytes);                        \
  }
#define TILEKIT_DETAIL_COPY_HOOK(name)                          \
  inline void* name(void* to, const void* from, size_t bytes) { \
    check(from, bytes, Access::read, TILEKIT_DETAIL_CALLER);    \
    check(to, bytes, Access::write, TILEKIT_DETAIL_CALLER);     \
    return __real_memmove(to, from, bytes);                     \
  }
TILEKIT_DETAIL_MEMORY_HOOKS(__tsan_)
TILEKIT_DETAIL_MEMORY_HOOKS(__wrap_)

inline void __ubsan_handle_type_mismatch_v1(const TypeMismatch* data, uintptr_t address) {
  stop({Reason::misaligned, 0, 0, TILEKIT_DETAIL_CALLER, 1ull << data->log_alignment, address});
}

/// `test_alignment` calls this one, and the build adds calls of it to clang's own.
inline void __ubsan_check_alignment(const void* pointer, uint64_t alignment) {
  const auto address = uintptr_t(pointer);
  if (address % alignment != 0)
    stop({Reason::misaligned, 0, 0, TILEKIT_DETAIL_CALLER, alignment, address});
}

inline void __ubsan_handle_out_of_bounds(const OutOfBounds* data, uint64_t index) {
  const int spare_bits = 64 - (1 << (data->index->signed_and_log_bits >> 1));
  if (data->index->signed_and_log_bits & 1) index = int64_t(index << spare_bits) >> spare_bits;
  Wait wait{Reason::out_of_bounds, 0, 0, TILEKIT_DETAIL_CALLER, index};
  wait.text = data->array->name;
  stop(wait);
}

inline void __ubsan_handle_divrem_overflow(const SourceLocation* location, uintptr_t, uintptr_t) {
  Wait wait{Reason::division, 0, 0, TILEKIT_DETAIL_CALLER, location->line};
  wait.file = location->file;
  stop(wait);
}

inline void __ubsan_handle_float_cast_overflow(const FloatCast* data, uintptr_t) {
  Wait wait{Reason::saturation, 0, 0, TILEKIT_DETAIL_CALLER, data->location.line};
  wait.text = data->to->name, wait.file = data->location.file;
  stop(wait);
}

inline void __assert_fail(const char* condition, const char* file, unsigned line, const char*) {
  Wait wait{Reason::assertion, 0, 0, TILEKIT_DETAIL_CALLER, line};
  wait.text = condition;
  wait.file = file;
  stop(wait);
}

inline void __wrap_abort() { end_process("abort", TILEKIT_DETAIL_CALLER); }
inline void __wrap_exit(int) { end_process("exit", TILEKIT_DETAIL_CALLER); }
inline void __wrap__exit(int) { end_process("_exit", TILEKIT_DETAIL_CALLER); }
inline void __wrap__Exit(int) { end_process("_Exit", TILEKIT_DETAIL_CALLER); }
inline void __wrap_quick_exit(int) { end_process("quick_exit", TILEKIT_DETAIL_CALLER); }

/// Flushes, as Rust's output does not pass through the C library's buffer.
inline int __wrap_printf(const char* format, ...) {
  need_stack(TILEKIT_DETAIL_CALLER);
  va_list values;
  va_start(values, format);
  const int written = vprintf(format, values);
  va_end(values);
  fflush(nullptr);
  return written;
}

}  // extern "C"

#ifdef TILEKIT_DETAIL_CPU_CHECKED
/// Tells the checker where this system thread's `__shared__` variables lie.
TILEKIT_DETAIL_CPU_EXPORT void* tilekit_current() { return &tilekit_cpu_current; }
#endif

}  // namespace tilekit::detail::cpu

#endif
