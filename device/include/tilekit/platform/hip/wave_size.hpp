// The wave's width, a constant of the target.
#pragma once

namespace tilekit {

#if defined(__GFX8__) || defined(__GFX9__) || !defined(__HIP_DEVICE_COMPILE__)
inline constexpr int wave_size = 64;
#elif __clang_major__ >= 19
inline constexpr int wave_size = 32;
#else
// Older compilers do not name the family; newer ones have dropped this macro.
inline constexpr int wave_size = __AMDGCN_WAVEFRONT_SIZE;
#endif

}  // namespace tilekit
