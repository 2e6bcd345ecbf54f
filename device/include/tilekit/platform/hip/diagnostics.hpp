// `printf` and `assert`.
#pragma once

#include "qualifiers.hpp"

// The compiler lowers it to calls into ROCm's device libraries.
extern "C" __device__ int printf(const char* format, ...);

// The compiler's <new> names these, which many standard headers include. A kernel has no heap.
extern "C" __device__ void* malloc(__SIZE_TYPE__);
extern "C" __device__ void free(void*);

// The C library's `assert` calls this, so the macro is the same whether or not a kernel includes
// <assert.h>. It prints nothing, which keeps asserting kernels free of the device libraries.
[[noreturn]] __device__ __forceinline__ void __assert_fail(const char*, const char*, unsigned,
                                                           const char*) {
  __builtin_trap();
}

#if __has_include(<assert.h>)
#include <assert.h>
#endif
