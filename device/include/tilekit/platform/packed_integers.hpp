// CUDA's words for bytes and halves of words, on the platforms that lack them.
#pragma once

#define TILEKIT_WORD __device__ __forceinline__

TILEKIT_WORD unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned word = 0;
  for (int i = 0; i < 4; ++i)
    word |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return word;
}

TILEKIT_WORD unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) << (shift < 32 ? shift : 32) >> 32;
}
TILEKIT_WORD unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return unsigned((uint64_t(high) << 32 | low) >> (shift < 32 ? shift : 32));
}
TILEKIT_WORD unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}
TILEKIT_WORD unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}

#define TILEKIT_DOT_PRODUCT(Word, Byte, Bytes)                                         \
  TILEKIT_WORD Word __dp4a(Word a, Word b, Word sum) {                                 \
    for (int i = 0; i < 32; i += 8) sum = unsigned(sum) + Byte(a >> i) * Byte(b >> i); \
    return sum;                                                                        \
  }                                                                                    \
  TILEKIT_WORD Word __dp4a(Bytes a, Bytes b, Word sum) {                               \
    return unsigned(sum) + (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w);            \
  }
TILEKIT_DOT_PRODUCT(int, int8_t, char4)
TILEKIT_DOT_PRODUCT(unsigned, uint8_t, uchar4)
#undef TILEKIT_DOT_PRODUCT

#define TILEKIT_EACH_BYTE(name, Byte, result)                 \
  TILEKIT_WORD unsigned name(unsigned left, unsigned right) { \
    unsigned word = 0;                                        \
    for (int i = 0; i < 32; i += 8) {                         \
      const int a = Byte(left >> i), b = Byte(right >> i);    \
      word |= unsigned(uint8_t(result)) << i;                 \
    }                                                         \
    return word;                                              \
  }
TILEKIT_EACH_BYTE(__vadd4, uint8_t, a + b)
TILEKIT_EACH_BYTE(__vsub4, uint8_t, a - b)
TILEKIT_EACH_BYTE(__vaddss4, int8_t, max(-128, min(a + b, 127)))
TILEKIT_EACH_BYTE(__vsubss4, int8_t, max(-128, min(a - b, 127)))
TILEKIT_EACH_BYTE(__vcmpeq4, uint8_t, -(a == b))
TILEKIT_EACH_BYTE(__vcmpne4, uint8_t, -(a != b))
#undef TILEKIT_EACH_BYTE

TILEKIT_WORD unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
TILEKIT_WORD int __mul24(int a, int b) {
  return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8);
}
TILEKIT_WORD unsigned __sad(int a, int b, unsigned sum) {
  return sum + unsigned(max(a, b)) - unsigned(min(a, b));
}
TILEKIT_WORD unsigned __usad(unsigned a, unsigned b, unsigned sum) {
  return sum + max(a, b) - min(a, b);
}

TILEKIT_WORD int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
TILEKIT_WORD int __double2loint(double x) { return int(__double_as_longlong(x)); }
TILEKIT_WORD double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(unsigned(high)) << 32 | unsigned(low));
}

#undef TILEKIT_WORD
