// CUDA's vector types, with CUDA's sizes and alignments, for the platforms that lack them.
#pragma once

// Functions that are constexpr are callable from device code with no qualifier.
#define TILEKIT_VECTOR_TYPES(name, T)                                           \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

TILEKIT_VECTOR_TYPES(char, signed char)
TILEKIT_VECTOR_TYPES(uchar, unsigned char)
TILEKIT_VECTOR_TYPES(short, short)
TILEKIT_VECTOR_TYPES(ushort, unsigned short)
TILEKIT_VECTOR_TYPES(int, int)
TILEKIT_VECTOR_TYPES(uint, unsigned)
TILEKIT_VECTOR_TYPES(long, long)
TILEKIT_VECTOR_TYPES(ulong, unsigned long)
TILEKIT_VECTOR_TYPES(longlong, long long)
TILEKIT_VECTOR_TYPES(ulonglong, unsigned long long)
TILEKIT_VECTOR_TYPES(float, float)
TILEKIT_VECTOR_TYPES(double, double)

#undef TILEKIT_VECTOR_TYPES

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
