// Integers, vectors, f16 and bf16.
#pragma once

#include "report.hpp"

#define LAID_OUT_AS(T, size, alignment) static_assert(sizeof(T) == size && alignof(T) == alignment)
LAID_OUT_AS(char2, 2, 2);
LAID_OUT_AS(uchar4, 4, 4);
LAID_OUT_AS(short2, 4, 4);
LAID_OUT_AS(ushort4, 8, 8);
LAID_OUT_AS(int2, 8, 8);
LAID_OUT_AS(uint3, 12, 4);
LAID_OUT_AS(int4, 16, 16);
LAID_OUT_AS(ulonglong2, 16, 16);
LAID_OUT_AS(float2, 8, 8);
LAID_OUT_AS(float3, 12, 4);
LAID_OUT_AS(float4, 16, 16);
LAID_OUT_AS(double2, 16, 16);
LAID_OUT_AS(f16, 2, 2);
LAID_OUT_AS(bf16, 2, 2);
LAID_OUT_AS(size_t, 8, 8);

__device__ inline void integers(Thread& thread) {
  const uint64_t wide = thread.input();
  const uint32_t low = uint32_t(wide), high = uint32_t(wide >> 32);
  REPORT(int8_t(wide)), REPORT(uint8_t(wide)), REPORT(int16_t(wide)), REPORT(uint16_t(wide));
  REPORT(int32_t(wide)), REPORT(int64_t(wide) < 0);
  REPORT(__popc(low)), REPORT(__popcll(wide)), REPORT(__ffs(low)), REPORT(__ffsll(wide));
  REPORT(__clz(low)), REPORT(__clzll(wide)), REPORT(__brev(low)), REPORT(__umulhi(low, high));
  REPORT(min(low, high)), REPORT(max(low, high)), REPORT(max(int(low), high));
  REPORT(min(int(low), int(high))), REPORT(max(int64_t(wide), int64_t(7)));
  REPORT(min(size_t(wide), size_t(1) << 40)), REPORT(abs(int(int16_t(wide))));

  const float single = __uint_as_float(low);
  const double twice = __longlong_as_double(wide);
  REPORT(single), REPORT(twice), REPORT(__int_as_float(high));
  REPORT(__float_as_uint(float(high))), REPORT(__float_as_int(-float(high)));
  // A product is never a signalling NaN, for which C leaves `fmin` open.
  REPORT(min(single * 2, 1.0f)), REPORT(max(-1.0, twice * 2)), REPORT(min(float(high), 0.1));
}

__device__ __forceinline__ void vectors(Thread& thread, const uint64_t* __restrict__ inputs,
                                        uint64_t* __restrict__ cells) {
  const uint4 pair = __ldg(reinterpret_cast<const uint4*>(inputs) + thread.id / 2);
  const uchar4 bytes = reinterpret_cast<const uchar4*>(inputs + thread.id)[1];
  const bf16 first = __ldg(reinterpret_cast<const bf16*>(inputs + thread.id));
  REPORT(pair.x), REPORT(pair.w), REPORT(bytes.y), REPORT(first.bits);
  REPORT(__ldg(inputs + thread.id));

  short2 copied[2];
  memset(copied, 0xff, sizeof(copied));
  memcpy(copied, inputs + thread.id, 6);
  REPORT(copied[1].x), REPORT(copied[1].y);

  const float id = float(thread.id);
  const int3 made = make_int3(1, 2, thread.id);
  REPORT(made.z), REPORT(make_double2(0.5, id).y);
  reinterpret_cast<float4*>(cells)[thread.id] = make_float4(id, id + 1, id + 2, id + 3);
}

// One thread for each magnitude: its value, and the floats around the tie with the next one.
template <class Half> __device__ void every_value(Thread& thread) {
  union {
    Half half;
    uint16_t bits;
  } pun;
  pun.bits = uint16_t(thread.id);
  const Half value = pun.half;
  REPORT(value), REPORT(-value), REPORT(Half(float(value)));
  const uint32_t tie = uint32_t(thread.input());
  REPORT(Half(__uint_as_float(tie - 1)).bits);
  REPORT(Half(__uint_as_float(tie)).bits);
  REPORT(Half(-__uint_as_float(tie + 1)).bits);
}

template <class Half> __device__ void float16(Thread& thread) {
  const uint64_t wide = thread.input();
  REPORT(Half(__uint_as_float(uint32_t(wide)))), REPORT(Half(__longlong_as_double(wide)));
  REPORT(Half(int16_t(wide))), REPORT(Half(int32_t(wide))), REPORT(Half(uint32_t(wide)));
  REPORT(Half(int64_t(wide))), REPORT(Half(wide)), REPORT(Half(wide != 0));
  REPORT(Half(f16::from_bits(uint16_t(wide)))), REPORT(Half(bf16::from_bits(uint16_t(wide))));

  const Half a = Half::from_bits(uint16_t(wide)), b = Half::from_bits(uint16_t(wide >> 16));
  static_assert(sizeof(a + b) == 2 && sizeof(max(a, b)) == 2 && sizeof(a + 1.0f) == 4);
  REPORT(a + b), REPORT(a - b), REPORT(a * b), REPORT(a / b), REPORT(a * b + a), REPORT(a * 4.0f);
  REPORT(a < b), REPORT(a >= b), REPORT(a == b), REPORT(a != a), REPORT(a > 1);
  REPORT(min(a + a, Half(2))), REPORT(max(a + a, Half(2)));
  Half accumulated = a;
  accumulated += b;
  accumulated *= 2;
  REPORT(accumulated);
}
