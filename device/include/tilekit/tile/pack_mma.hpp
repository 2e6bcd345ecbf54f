// Products on mma.sync of operands that each lane holds as whole packs along k. A pack has other
// values of k than the instruction gives that lane, but the same ones in both operands.
#pragma once

#include "../platform/sm80/mma_f64.hpp"
#include "operands.hpp"

namespace tilekit::detail {

template <class T> using FullPack = Pack<T, max_pack_bytes / sizeof(T)>;

/// Adds the products over one pack of each of a row's four lanes. `a[i]` and `b[i]` are of the
/// lane's row in the `i`th 8 of this warp's. Only so many fragments down and across are computed.
template <class Value, class Shape, class T>
__device__ __forceinline__ void multiply_packs(Tile<Value, Shape>& c, const FullPack<T>* a,
                                               const FullPack<T>* b, Place used) {
  // Each instruction takes 16 bytes of doubles from a lane, or 8 of 16-bit elements.
  using Unit = conditional_t<is_float16<T>, uint32_t, T>;
  using Taken = conditional_t<is_float16<T>, uint32_t, double>;
  using Units = Pack<Unit, max_pack_bytes / sizeof(Unit)>;
#pragma unroll
  for (int e = 0; e < int(max_pack_bytes / sizeof(Unit)); e += 2) {
    const auto at = [&](const FullPack<T>& pack, int i) {
      return Taken(bit_cast<Units>(pack)[e + i]);
    };
    Pack<Taken, 4> left[Shape::down];
#pragma unroll
    for (int i = 0; i < Shape::down; ++i) {
      left[i] = {at(a[2 * i], 0), at(a[2 * i + 1], 0), at(a[2 * i], 1), at(a[2 * i + 1], 1)};
      if constexpr (is_same<T, double>) {
#pragma unroll
        for (double& value : left[i].values) gather_once(value);
      }
    }
#pragma unroll
    for (int j = 0; j < Shape::across; ++j) {
      if (j >= used.col) break;
      const Pack<Taken, 4> right{at(b[2 * j], 0), at(b[2 * j], 1), at(b[2 * j + 1], 0),
                                 at(b[2 * j + 1], 1)};
#pragma unroll
      for (int i = 0; i < Shape::down; ++i) {
        if (i >= used.row) break;
        auto sum = fragment_of(c, i, j);
        if constexpr (is_float16<T>) {
          multiply_fragments<T, layouts::MmaSync>(sum, left[i], right);
        } else {
          multiply_doubles(sum, left[i], right);
        }
        set_fragment(c, i, j, sum);
      }
    }
  }
}

/// Whether doubles can be summed that way from an operand in shared memory.
template <class Operand> inline constexpr bool lies_in_packs = false;
template <class Shared, int Rows, int Cols>
inline constexpr bool lies_in_packs<SharedOperand<Shared, true, Rows, Cols>> =
    Cols * sizeof(typename Shared::Element) % 128 == 0;

/// Or from one of doubles with k first.
template <class Operand> inline constexpr bool suits_doubles = false;
template <class Shared, bool IsKMajor, int Rows, int Cols>
inline constexpr bool suits_doubles<SharedOperand<Shared, IsKMajor, Rows, Cols>> =
    IsKMajor
        ? lies_in_packs<SharedOperand<Shared, true, Rows, Cols>>
        : sizeof(typename Shared::Element) == 8 && Shared::panel_bytes == 128 && Rows % 16 == 0;

template <class Operand>
__device__ __forceinline__ auto pack_along_k(const Operand& operand, Place place, Place step) {
  using T = typename Operand::Element;
  if constexpr (Operand::is_k_major) {
    return load_pack<max_pack_bytes / sizeof(T)>(operand.at(place, step));
  } else {
    const auto at = [&](int k) {
      return *operand.at({place.row, (place.col + step.col % 8 + k)}, {step.row, step.col / 8 * 8});
    };
    return FullPack<T>{at(0), at(1)};
  }
}

template <class Shape, class A, class B>
__device__ __forceinline__ void mma_of_doubles(Tile<double, Shape>& c, const A& a, const B& b) {
  using T = typename A::Element;
  constexpr int len = max_pack_bytes / sizeof(T);
  // With every other pack, the two rows that shared memory serves at a time share no bank. With
  // k first, that takes neighbouring packs, and B is read the more often.
  constexpr int apart = B::is_k_major ? 2 : 1;
  const Place corner = Shape::warp_corner(), own{lane_id() / 4, lane_id() % 4 * apart * len};
  const auto multiply = [&](Place used) __attribute__((always_inline)) {
    // Floats are converted into registers of their own, which leaves none for the next turn's.
    [[maybe_unused]] constexpr int unrolled = sizeof(T) == 4 ? 1 : A::depth;
#pragma unroll unrolled
    for (int turn = 0; turn < A::depth / (4 * len); ++turn) {
      const int k = turn / apart * 4 * apart * len + turn % apart * len;
      FullPack<T> left[2 * Shape::down], right[2 * Shape::across];
#pragma unroll
      for (int i = 0; i < 2 * Shape::down; ++i) {
        const int row = Shape::fragment_corner(i / 2, 0).row + i % 2 * 8;
        left[i] = pack_along_k(a, {corner.row + own.row, own.col}, {row, k});
      }
#pragma unroll
      for (int j = 0; j < 2 * Shape::across; ++j) {
        right[j] = pack_along_k(b, {corner.col + own.row, own.col}, {8 * j, k});
      }
      multiply_packs<double, Shape, T>(c, left, right, used);
    }
  };
  // The instruction is slow enough that a branch costs little beside it, but for the loads' order.
  constexpr int step = 16 * Shape::Warps::down;
  const Place used{(a.used_len - uniform(corner.row) + step - 1) / step,
                   (b.used_len - uniform(corner.col) + 15) / 16};
  if (a.used_len >= A::len && b.used_len >= B::len) {
    multiply({Shape::down, Shape::across});
  } else if (used.row > 0 && used.col > 0) {
    multiply(used);
  }
}

}  // namespace tilekit::detail
