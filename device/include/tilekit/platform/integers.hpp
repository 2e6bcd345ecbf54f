// The fixed-width integers on GPUs, spelled as any header that may follow spells them.
#pragma once

using size_t = decltype(sizeof(0));
using ptrdiff_t = decltype(static_cast<char*>(nullptr) - static_cast<char*>(nullptr));
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;

#if defined(__CUDACC_RTC__) || defined(__HIPCC_RTC__) || !__has_include(<stdint.h>)
using int64_t = long long;
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;
#else
#include <stdint.h>
#endif
