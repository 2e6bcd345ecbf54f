// For the body of a kernel whose threads all wait.
#pragma once

#include "platform.hpp"

// The plain CPU's entry inlines everything, for the sake of threads that never wait. Such a kernel
// would gain nothing, and take five times as long to compile.
#if defined(TILEKIT_PLATFORM_CPU) && !defined(TILEKIT_DETAIL_CPU_HOOKED)
#define TILEKIT_DETAIL_WAITING_KERNEL __attribute__((noinline))
#else
#define TILEKIT_DETAIL_WAITING_KERNEL __forceinline__
#endif
