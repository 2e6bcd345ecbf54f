// The vendors' matrix instructions, emulated. Each says where it finds an element, as the vendor's
// manual does, and takes nothing from the layout that kernels use: a wrong layout gives wrong sums.
#pragma once

#include "../fragment_layouts.hpp"

namespace tilekit::detail::cpu {

struct Holder {
  int lane, item;
};

template <class Layout> struct Wiring;

template <> struct Wiring<layouts::MmaSync> {
  static __forceinline__ Holder a(int row, int, int k) {
    return {row % 8 * 4 + k % 8 / 2, k % 2 + row / 8 * 2 + k / 8 * 4};
  }
  static __forceinline__ Holder b(int, int col, int k) {
    return {col % 8 * 4 + k % 8 / 2, k % 2 + k / 8 * 2 + col / 8 * 4};
  }
  static __forceinline__ Holder sum(int row, int col) {
    return {row % 8 * 4 + col % 8 / 2, col % 2 + row / 8 * 2 + col / 8 * 4};
  }
};

template <> struct Wiring<layouts::MmaSyncF64> : Wiring<layouts::MmaSync> {
  static __forceinline__ Holder a(int row, int, int k) {
    return {row % 8 * 4 + k % 4, row / 8 + k / 4 * 2};
  }
  static __forceinline__ Holder b(int, int col, int k) {
    return {col % 8 * 4 + k % 4, k / 4 + col / 8 * 2};
  }
};

template <> struct Wiring<layouts::Mfma> {
  static __forceinline__ Holder a(int row, int, int k) { return {k / 4 * 16 + row, k % 4}; }
  static __forceinline__ Holder b(int, int col, int k) { return {k / 4 * 16 + col, k % 4}; }
  static __forceinline__ Holder sum(int row, int col) { return {row / 4 * 16 + col, row % 4}; }
};

/// Each half of the wave works from its own copy of the operands.
template <> struct Wiring<layouts::WmmaGfx11> {
  static __forceinline__ Holder a(int row, int, int k) { return {row % 2 * 16 + row, k}; }
  static __forceinline__ Holder b(int row, int col, int k) { return {row % 2 * 16 + col, k}; }
  static __forceinline__ Holder sum(int row, int col) { return {row % 2 * 16 + col, row / 2}; }
};

template <> struct Wiring<layouts::WmmaGfx12> {
  static __forceinline__ Holder a(int row, int, int k) {
    return {k / 4 % 2 * 16 + row, k / 8 * 4 + k % 4};
  }
  static __forceinline__ Holder b(int, int col, int k) { return a(col, 0, k); }
  static __forceinline__ Holder sum(int row, int col) { return {row / 8 * 16 + col, row % 8}; }
};

/// One lane's registers.
template <class Layout, class Value> struct MatrixRequest {
  Value a[Layout::operand_len], b[Layout::operand_len], sum[Layout::sum_len];

  static __forceinline__ Value poison() {
    if constexpr (is_integral<Value>) {
      return 0x7badbad;
    } else {
      return __builtin_nanf("");
    }
  }

  TILEKIT_DETAIL_CPU_UNHOOKED static void resolve(Wait* const* lanes, uint64_t present) {
    using Wires = Wiring<Layout>;
    // The instruction needs the whole wave.
    const bool is_whole = __builtin_popcountll(present) == wave_size;
    for (int cell = 0; cell < 256; ++cell) {
      const int row = cell / 16, col = cell % 16;
      const Holder to = Wires::sum(row, col);
      if (!(present >> to.lane & 1)) continue;
      Value& total = static_cast<MatrixRequest*>(lanes[to.lane]->data)->sum[to.item];
      if (!is_whole) total = poison();
      for (int k = 0; is_whole && k < Layout::depth; ++k) {
        const Holder left = Wires::a(row, col, k), right = Wires::b(row, col, k);
        total += static_cast<MatrixRequest*>(lanes[left.lane]->data)->a[left.item] *
                 static_cast<MatrixRequest*>(lanes[right.lane]->data)->b[right.item];
      }
    }
  }
};

template <class Layout, class Value, class T>
__forceinline__ void emulate_multiply(Value* sum, const T* a, const T* b) {
  static_assert(Layout::lanes == wave_size, "this layout is for waves of another width");
  MatrixRequest<Layout, Value> request;
  // gfx90a's MFMA takes a subnormal input for zero. Later ones keep it, so this is the worse case.
  const auto input = [](T value) {
    if constexpr (is_same<Layout, layouts::Mfma> && is_float16<T>) {
      if ((value.bits & (is_same<T, f16> ? 0x7c00 : 0x7f80)) == 0) return Value(0);
    }
    return Value(value);
  };
  for (int i = 0; i < Layout::operand_len; ++i)
    request.a[i] = input(a[i]), request.b[i] = input(b[i]);
  for (int i = 0; i < Layout::sum_len; ++i) request.sum[i] = sum[i];
  meet(Reason::shuffle, ~Mask(0), wave_size, request.resolve, &request);
  for (int i = 0; i < Layout::sum_len; ++i) sum[i] = request.sum[i];
}

}  // namespace tilekit::detail::cpu
