// wgmma, Hopper's matrix instruction, which a warpgroup issues together. It needs the target
// sm_90a.
#pragma once

#include "../ptx.hpp"

namespace tilekit::hopper {

/// A thread's share of a 64-row product: for each 8 columns, two in one row and two 8 rows below.
/// A product of under 256 columns uses the front.
using Accumulators = float[128];

/// An operand in shared memory, as a tensor map with rows of 128 bytes leaves it.
struct Descriptor {
  /// The other half is always the same: eight rows take 1,024 bytes, and are swizzled.
  unsigned low;

  /// If it is not K-major, the operand is in panels of 64 columns and `panel_rows` rows.
  static __device__ __forceinline__ Descriptor at(unsigned address, bool is_k_major,
                                                  int panel_rows = 64) {
    return {(address & 0x3ffff) >> 4 | (is_k_major ? 16 : panel_rows * 128) << 12};
  }

  /// The operand that starts so many bytes further on.
  __device__ __forceinline__ Descriptor operator+(unsigned bytes) const {
    return {low + bytes / 16};
  }

  /// Both halves, as the assembly below puts them together.
  __device__ __forceinline__ uint64_t bits() const { return uint64_t(0x40000040) << 32 | low; }
};

/// Goes before a run of `wgmma`.
__device__ __forceinline__ void begin_products() {
  TILEKIT_DETAIL_PTX(execute(Opcode::wgmma_fence), "wgmma.fence.sync.aligned;" :: : "memory");
}

/// Goes after the run, which then counts as one product.
__device__ __forceinline__ void end_products() {
  TILEKIT_DETAIL_PTX(execute(Opcode::wgmma_commit),
                     "wgmma.commit_group.sync.aligned;" :: : "memory");
}

// clang-format off
#define TILEKIT_SUMS_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define TILEKIT_SUMS_32 TILEKIT_SUMS_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define TILEKIT_SUMS_48 TILEKIT_SUMS_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define TILEKIT_SUMS_64 TILEKIT_SUMS_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define TILEKIT_SUMS_80 TILEKIT_SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define TILEKIT_SUMS_96 TILEKIT_SUMS_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define TILEKIT_SUMS_112 TILEKIT_SUMS_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define TILEKIT_SUMS_128 TILEKIT_SUMS_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define TILEKIT_SUMS_144 TILEKIT_SUMS_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define TILEKIT_SUMS_160 TILEKIT_SUMS_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define TILEKIT_SUMS_176 TILEKIT_SUMS_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define TILEKIT_SUMS_192 TILEKIT_SUMS_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define TILEKIT_SUMS_208 TILEKIT_SUMS_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define TILEKIT_SUMS_224 TILEKIT_SUMS_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define TILEKIT_SUMS_240 TILEKIT_SUMS_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define TILEKIT_SUMS_256 TILEKIT_SUMS_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define TILEKIT_SUM "+f"
#define TILEKIT_4_SUMS(i) \
  TILEKIT_SUM(sums[i]), TILEKIT_SUM(sums[i + 1]), TILEKIT_SUM(sums[i + 2]), TILEKIT_SUM(sums[i + 3])
#define TILEKIT_16_SUMS(i) \
  TILEKIT_4_SUMS(i), TILEKIT_4_SUMS(i + 4), TILEKIT_4_SUMS(i + 8), TILEKIT_4_SUMS(i + 12)
#define TILEKIT_64_SUMS(i) \
  TILEKIT_16_SUMS(i), TILEKIT_16_SUMS(i + 16), TILEKIT_16_SUMS(i + 32), TILEKIT_16_SUMS(i + 48)
#define TILEKIT_WGMMA_16(n, name, adds)                                          \
  "mov.b64 a, {x, 0x40000040}; mov.b64 b, {y, 0x40000040};"                      \
  "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." name "." name                \
  "{" TILEKIT_SUMS_##n "}, a, b, " adds ", 1, 1, %131, %132;"
#define TILEKIT_NEXT_16(n, name) \
  "add.u32 x, x, %133; add.u32 y, y, %134;" TILEKIT_WGMMA_16(n, name, "1")
#define TILEKIT_WGMMA_OF(n, type, name)                                                        \
  if constexpr (Cols == n && detail::is_same<T, type>)                                         \
    asm volatile("{ .reg .pred p; .reg .b32 x, y; .reg .b64 a, b;"                              \
                 "setp.ne.b32 p, %130, 0; mov.b32 x, %128; mov.b32 y, %129;"                   \
                 "wgmma.fence.sync.aligned;" TILEKIT_WGMMA_16(n, name, "p")                    \
                 TILEKIT_NEXT_16(n, name) TILEKIT_NEXT_16(n, name) TILEKIT_NEXT_16(n, name)    \
                 "wgmma.commit_group.sync.aligned; }"                                          \
                 : TILEKIT_64_SUMS(0), TILEKIT_64_SUMS(64)                                     \
                 : "r"(a.low), "r"(b.low),       "r"(unsigned(adds)), "n"(int(!AIsKMajor)),   \
                   "n"(int(!BIsKMajor)), "n"(AIsKMajor ? 2 : 128), "n"(BIsKMajor ? 2 : 128) \
                 : "memory");
#define TILEKIT_WGMMA(n) TILEKIT_WGMMA_OF(n, f16, "f16") TILEKIT_WGMMA_OF(n, bf16, "bf16")

/// Starts a product of 64 × 64 by 64 × `Cols`, which replaces `sums` unless it `adds`.
///
/// If the kernel drops the results from row `rows` on, a multiple of 16, those rows of `a` may hold
/// anything, even a copy in flight. A card reads them all the same; a checked device gives NaN.
template <class T, int Cols, bool AIsKMajor, bool BIsKMajor>
__device__ __forceinline__ void multiply(Accumulators& sums, Descriptor a, Descriptor b, bool adds,
                                         [[maybe_unused]] int rows = 64) {
  static_assert(Cols % 16 == 0 && Cols >= 16 && Cols <= 256 && detail::is_float16<T>);
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  begin_products();
  for (int step = 0; step < 4; ++step) {
    detail::cpu::wgmma({sums, nullptr, (a + step * (AIsKMajor ? 32 : 2048)).bits(),
                        (b + step * (BIsKMajor ? 32 : 2048)).bits(), unsigned(max(rows, 0)), Cols,
                        detail::cpu::wgmma_type<T>, adds || step > 0, !AIsKMajor, !BIsKMajor});
  }
  end_products();
#else
  TILEKIT_WGMMA(16) TILEKIT_WGMMA(32) TILEKIT_WGMMA(48) TILEKIT_WGMMA(64)
  TILEKIT_WGMMA(80) TILEKIT_WGMMA(96) TILEKIT_WGMMA(112) TILEKIT_WGMMA(128)
  TILEKIT_WGMMA(144) TILEKIT_WGMMA(160) TILEKIT_WGMMA(176) TILEKIT_WGMMA(192)
  TILEKIT_WGMMA(208) TILEKIT_WGMMA(224) TILEKIT_WGMMA(240) TILEKIT_WGMMA(256)
#endif
}

// `i0` to `i6` are the numbers of the operands after the sums.
#define TILEKIT_ONE_WGMMA_OF(type, name, n, i0, i1, i2, i3, i4, i5, i6, ...)                        \
  if constexpr (Cols == n && detail::is_same<T, type> && detail::is_same<A, Descriptor>)            \
    asm volatile("{ .reg .pred p; .reg .b64 a, b; setp.ne.b32 p, %" #i2 ", 0;"                       \
                 "mov.b64 a, {%" #i0 ", 0x40000040}; mov.b64 b, {%" #i1 ", 0x40000040};"             \
                 "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." name "." name                    \
                 "{" TILEKIT_SUMS_##n "}, a, b, p, 1, 1, %" #i3 ", %" #i4 "; }"                      \
                 : __VA_ARGS__                                                                      \
                 : "r"(a.low), "r"(b.low), "r"(unsigned(adds)), "n"(int(!AIsKMajor)),               \
                   "n"(int(!BIsKMajor)));                                                           \
  else if constexpr (Cols == n && detail::is_same<T, type>)                                         \
    asm volatile("{ .reg .pred p; .reg .b64 b; setp.ne.b32 p, %" #i5 ", 0;"                          \
                 "mov.b64 b, {%" #i4 ", 0x40000040};"                                               \
                 "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." name "." name                    \
                 "{" TILEKIT_SUMS_##n "}, {%" #i0 ", %" #i1 ", %" #i2 ", %" #i3 "}, b, p, 1, 1, %" #i6 "; }" \
                 : __VA_ARGS__                                                                      \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b.low), "r"(unsigned(adds)),     \
                   "n"(int(!BIsKMajor)));
#define TILEKIT_K_MAJOR_WGMMA(type, kind, tail, n, i0, i1, i2, i3, i4, i5, i6, ...)                \
  if constexpr (Cols == n && detail::is_same<T, type>)                                              \
    asm volatile("{ .reg .pred p; .reg .b64 a, b; setp.ne.b32 p, %" #i2 ", 0;"                       \
                 "mov.b64 a, {%" #i0 ", 0x40000040}; mov.b64 b, {%" #i1 ", 0x40000040};"             \
                 "wgmma.mma_async.sync.aligned.m64n" #n kind                                        \
                 "{" TILEKIT_SUMS_##n "}, a, b, p" tail "; }"                                       \
                 : __VA_ARGS__ : "r"(a.low), "r"(b.low), "r"(unsigned(adds)));
#define TILEKIT_INTEGER_WGMMA(...) TILEKIT_K_MAJOR_WGMMA(int8_t, "k32.s32.s8.s8", "", __VA_ARGS__)
#define TILEKIT_ONE_WGMMA(...) \
  TILEKIT_K_MAJOR_WGMMA(float, "k8.f32.tf32.tf32", ", 1, 1", __VA_ARGS__) \
  TILEKIT_K_MAJOR_WGMMA(e4m3, "k32.f32.e4m3.e4m3", ", 1, 1", __VA_ARGS__) \
  TILEKIT_K_MAJOR_WGMMA(e5m2, "k32.f32.e5m2.e5m2", ", 1, 1", __VA_ARGS__) \
  TILEKIT_ONE_WGMMA_OF(f16, "f16", __VA_ARGS__) TILEKIT_ONE_WGMMA_OF(bf16, "bf16", __VA_ARGS__)
#define TILEKIT_EACH_WIDTH(X) \
  X(16, 8, 9, 10, 11, 12, 13, 14, TILEKIT_4_SUMS(0), TILEKIT_4_SUMS(4)) \
  X(32, 16, 17, 18, 19, 20, 21, 22, TILEKIT_16_SUMS(0)) \
  X(48, 24, 25, 26, 27, 28, 29, 30, TILEKIT_16_SUMS(0), TILEKIT_4_SUMS(16), TILEKIT_4_SUMS(20)) \
  X(64, 32, 33, 34, 35, 36, 37, 38, TILEKIT_16_SUMS(0), TILEKIT_16_SUMS(16)) \
  X(80, 40, 41, 42, 43, 44, 45, 46, TILEKIT_16_SUMS(0), TILEKIT_16_SUMS(16), TILEKIT_4_SUMS(32), TILEKIT_4_SUMS(36)) \
  X(96, 48, 49, 50, 51, 52, 53, 54, TILEKIT_16_SUMS(0), TILEKIT_16_SUMS(16), TILEKIT_16_SUMS(32)) \
  X(112, 56, 57, 58, 59, 60, 61, 62, TILEKIT_16_SUMS(0), TILEKIT_16_SUMS(16), TILEKIT_16_SUMS(32), TILEKIT_4_SUMS(48), TILEKIT_4_SUMS(52)) \
  X(128, 64, 65, 66, 67, 68, 69, 70, TILEKIT_64_SUMS(0)) \
  X(144, 72, 73, 74, 75, 76, 77, 78, TILEKIT_64_SUMS(0), TILEKIT_4_SUMS(64), TILEKIT_4_SUMS(68)) \
  X(160, 80, 81, 82, 83, 84, 85, 86, TILEKIT_64_SUMS(0), TILEKIT_16_SUMS(64)) \
  X(176, 88, 89, 90, 91, 92, 93, 94, TILEKIT_64_SUMS(0), TILEKIT_16_SUMS(64), TILEKIT_4_SUMS(80), TILEKIT_4_SUMS(84)) \
  X(192, 96, 97, 98, 99, 100, 101, 102, TILEKIT_64_SUMS(0), TILEKIT_16_SUMS(64), TILEKIT_16_SUMS(80)) \
  X(208, 104, 105, 106, 107, 108, 109, 110, TILEKIT_64_SUMS(0), TILEKIT_16_SUMS(64), TILEKIT_16_SUMS(80), TILEKIT_4_SUMS(96), TILEKIT_4_SUMS(100)) \
  X(224, 112, 113, 114, 115, 116, 117, 118, TILEKIT_64_SUMS(0), TILEKIT_16_SUMS(64), TILEKIT_16_SUMS(80), TILEKIT_16_SUMS(96)) \
  X(240, 120, 121, 122, 123, 124, 125, 126, TILEKIT_64_SUMS(0), TILEKIT_16_SUMS(64), TILEKIT_16_SUMS(80), TILEKIT_16_SUMS(96), TILEKIT_4_SUMS(112), TILEKIT_4_SUMS(116)) \
  X(256, 128, 129, 130, 131, 132, 133, 134, TILEKIT_64_SUMS(0), TILEKIT_64_SUMS(64))

/// One `wgmma.mma_async.m64nNk16`, into `Cols / 2` sums, which it replaces unless it `adds`. `a` is a
/// `Descriptor`, or points to four words as `mma.sync` has them. A run of these goes between
/// `begin_products` and `end_products`. `rows` is as for `multiply`.
///
/// With `float` it is `k8` in TF32, which drops the last 13 bits of each element. With an 8-bit float
/// it is `k32`, and keeps only 14 bits of its sums. Both operands are then K-major descriptors.
template <class T, int Cols, bool AIsKMajor, bool BIsKMajor, class A>
__device__ __forceinline__ void wgmma(float* sums, A a, Descriptor b, bool adds, [[maybe_unused]] int rows = 64) {
  constexpr bool is_other = (detail::is_same<T, float> || detail::is_float8<T>) && AIsKMajor && BIsKMajor && detail::is_same<A, Descriptor>;
  static_assert(Cols % 16 == 0 && Cols >= 16 && Cols <= 256 && (detail::is_float16<T> || is_other));
  static_assert(AIsKMajor || detail::is_same<A, Descriptor>, "registers cannot be transposed");
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  detail::cpu::WgmmaOperands operands{sums, nullptr, 0, b.bits(), unsigned(min(max(rows, 0), 64)), Cols, detail::cpu::wgmma_type<T>, adds, !AIsKMajor, !BIsKMajor};
  if constexpr (detail::is_same<A, Descriptor>) operands.a = a.bits();
  else operands.a_registers = a;
  detail::cpu::wgmma(operands);
#else
  TILEKIT_EACH_WIDTH(TILEKIT_ONE_WGMMA)
#endif
}

#undef TILEKIT_SUM
#define TILEKIT_SUM "+r"

/// The same of `int8_t`, whose sums are exact and wrap.
template <class T, int Cols, bool AIsKMajor, bool BIsKMajor>
__device__ __forceinline__ void wgmma(int* sums, Descriptor a, Descriptor b, bool adds, [[maybe_unused]] int rows = 64) {
  static_assert(Cols % 16 == 0 && Cols >= 16 && Cols <= 256 && detail::is_same<T, int8_t> && AIsKMajor && BIsKMajor);
#ifdef TILEKIT_DETAIL_CPU_CHECKED
  detail::cpu::wgmma({reinterpret_cast<float*>(sums), nullptr, a.bits(), b.bits(), unsigned(min(max(rows, 0), 64)), Cols, detail::cpu::wgmma_type<T>, adds});
#else
  TILEKIT_EACH_WIDTH(TILEKIT_INTEGER_WGMMA)
#endif
}

#undef TILEKIT_SUM
#define TILEKIT_SUM "+f"
// clang-format on

/// Goes before each `wgmma` of words that outlast a turn of its loop. If only wgmma reads a
/// register, ptxas 13.0 may hand it to another product after the wait. A store that never runs
/// keeps it live.
template <int Len>
__device__ __forceinline__ void keep_alive([[maybe_unused]] const uint32_t* words) {
#ifndef TILEKIT_DETAIL_CPU_CHECKED
#pragma unroll
  for (int i = 0; i < Len; i += 4) {
    asm volatile(
        "{ .reg .pred p; .reg .b32 n; mov.u32 n, %%dynamic_smem_size; setp.eq.u32 p, n, 0xffffffff;"
        "@p st.shared.v4.b32 [n], {%0, %1, %2, %3}; }" ::"r"(words[i]),
        "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3]));
  }
#endif
}

/// False, as ptxas cannot tell.
__device__ __forceinline__ bool opaque_false() {
  unsigned bytes = 0;
#ifndef TILEKIT_DETAIL_CPU_CHECKED
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
#endif
  return bytes == 0xffffffff;
}

/// `wgmma` of 64 × 16, held in four words, by 16 × `2 Len`.
template <class T, bool BIsKMajor, bool Adds, int Len>
__device__ __forceinline__ void multiply_held(float (&sums)[Len], const uint32_t* a, Descriptor b) {
  keep_alive<4>(a);
  wgmma<T, 2 * Len, true, BIsKMajor>(sums, a, b, Adds);
}

/// Tells the compiler that nothing needs these values, as before a product that replaces them.
template <class Value, int Len> __device__ __forceinline__ void discard(Value (&sums)[Len]) {
#pragma unroll
  for (int i = 0; i < Len; ++i) {
    if constexpr (detail::is_same<Value, float>) {
      TILEKIT_DETAIL_PTX(, "" : "=f"(sums[i]));
    } else {
      TILEKIT_DETAIL_PTX(, "" : "=r"(sums[i]));
    }
  }
}

/// Keeps the compiler from moving any use of a product's registers across this point.
template <class Word, int Len> __device__ __forceinline__ void pin(Word (&words)[Len]) {
#pragma unroll
  for (int i = 0; i < Len; ++i) {
    if constexpr (detail::is_same<Word, float>) {
      TILEKIT_DETAIL_PTX(, "" : "+f"(words[i])::"memory");
    } else {
      TILEKIT_DETAIL_PTX(, "" : "+r"(words[i])::"memory");
    }
  }
}

/// Waits for all products but the `Pending` last.
template <int Pending> __device__ __forceinline__ void await_product_groups() {
  TILEKIT_DETAIL_PTX(wgmma_wait(Pending),
                     "wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Waits for all products but the last.
__device__ __forceinline__ void await_earlier_products() { await_product_groups<1>(); }

/// Waits for all products. Naming the sums keeps their uses below it.
__device__ __forceinline__ void await_products(Accumulators& sums) {
  TILEKIT_DETAIL_PTX(wgmma_wait(0), "wgmma.wait_group.sync.aligned 0;" : TILEKIT_64_SUMS(0),
                     TILEKIT_64_SUMS(64)::"memory");
}

/// The same, for the sums of `multiply_held`.
template <int Len> __device__ __forceinline__ void await_products(float (&sums)[Len]) {
  await_product_groups<0>();
  pin(sums);
}

}  // namespace tilekit::hopper

#undef TILEKIT_ONE_WGMMA
#undef TILEKIT_ONE_WGMMA_OF
#undef TILEKIT_INTEGER_WGMMA
#undef TILEKIT_K_MAJOR_WGMMA
#undef TILEKIT_EACH_WIDTH
#undef TILEKIT_WGMMA
#undef TILEKIT_WGMMA_OF
#undef TILEKIT_NEXT_16
#undef TILEKIT_WGMMA_16
#undef TILEKIT_64_SUMS
#undef TILEKIT_16_SUMS
#undef TILEKIT_4_SUMS
#undef TILEKIT_SUM
#undef TILEKIT_SUMS_256
#undef TILEKIT_SUMS_240
#undef TILEKIT_SUMS_224
#undef TILEKIT_SUMS_208
#undef TILEKIT_SUMS_192
#undef TILEKIT_SUMS_176
#undef TILEKIT_SUMS_160
#undef TILEKIT_SUMS_144
#undef TILEKIT_SUMS_128
#undef TILEKIT_SUMS_112
#undef TILEKIT_SUMS_96
#undef TILEKIT_SUMS_80
#undef TILEKIT_SUMS_64
#undef TILEKIT_SUMS_48
#undef TILEKIT_SUMS_32
#undef TILEKIT_SUMS_16
