// A block's copy of part of a matrix, in shared memory.
#pragma once

#include "../pack.hpp"
#include "../platform/async_copy.hpp"
#include "../platform/registers.hpp"
#include "../tile/matrix.hpp"

namespace tilekit::detail::attention {

/// The portable kernel's block is four waves of 16 rows, and takes as many keys in a step.
inline constexpr int block_side = 64, block_threads = 4 * wave_size;

/// `block_side` rows of `Cols` elements. A pack of padding spreads its lines over the banks.
template <class Stored, int Cols, bool IsTransposed> struct alignas(max_pack_bytes) Slab {
  static constexpr int pitch = (IsTransposed ? block_side : Cols) + max_pack_bytes / sizeof(Stored);

  Stored elements[(IsTransposed ? Cols : block_side) * pitch];

  __device__ __forceinline__ Stored* operator()(int row, int col) {
    return elements + (IsTransposed ? col * pitch + row : row * pitch + col);
  }

  /// Starts to copy from the corner (`top`, `left`), with zeros for what lies outside `from`. Every
  /// thread calls it; `await_copies` and a barrier end it.
  template <class T>
  __device__ __forceinline__ void fill(const Matrix<const T>& from, int top, int left) {
    constexpr int len = max_pack_bytes / sizeof(T), packs = Cols / len;
    // In a transposed slab, neighbouring threads take neighbouring rows: those lie in other banks.
    constexpr int across = IsTransposed && packs > 4 ? 4 : packs, down = block_threads / across;
    const bool in_packs = from.col_stride == 1 && (from.row_stride | from.cols) % len == 0 &&
                          misalignment(from.data, max_pack_bytes) == 0;
    if (!in_packs) return fill_by_elements(from, top, left);
    const unsigned thread = afresh(threadIdx.x);
#pragma unroll
    for (int i = 0; i < packs / across * block_side / down; ++i) {
      const int row = thread / across + i * down % block_side;
      const int col = (thread % across + i * down / block_side * across) * len;
      const bool is_inside =
          unsigned(top + row) < unsigned(from.rows) && left + col < int(from.cols);
      put(row, col, from.data + (top + row) * from.row_stride + left + col, is_inside);
    }
  }

 private:
  template <class T>
  __device__ __forceinline__ void put(int row, int col, const T* from, bool is_inside) {
    constexpr int len = max_pack_bytes / sizeof(T);
    if constexpr (!IsTransposed && is_same<T, Stored>) {
      auto* const to = reinterpret_cast<uint4*>((*this)(row, col));
      if (is_inside) return copy_async(to, from);
      *to = make_uint4(0, 0, 0, 0);
    } else {
      Pack<uint32_t, 4> words{};
      if (is_inside) words = load_pack<4>(reinterpret_cast<const uint32_t*>(from));
      const auto values = cast<Stored>(bit_cast<Pack<T, len>>(words));
#pragma unroll
      for (int i = 0; i < len; ++i) *(*this)(row, col + i) = values[i];
    }
  }

  template <class T>
  __device__ __forceinline__ void fill_by_elements(const Matrix<const T>& from, int top, int left) {
#pragma unroll 1
    for (int i = afresh(threadIdx.x); i < block_side * Cols; i += block_threads) {
      const int row = i / Cols, col = i % Cols;
      T value(0);
      if (unsigned(top + row) < unsigned(from.rows) && left + col < int(from.cols)) {
        value = from(top + row, left + col);
      }
      *(*this)(row, col) = Stored(value);
    }
  }
};

}  // namespace tilekit::detail::attention
