// ldmatrix and stmatrix, which move four 8 × 8 matrices of 16-bit elements between shared memory
// and the fragments of a warp. Each 8 lanes name the rows of one matrix.
#pragma once

#include "../ptx.hpp"

namespace tilekit {

namespace detail {
inline constexpr bool has_matrix_loads = TILEKIT_DETAIL_PTX_ARCH >= 800;
}

/// From sm_80 on. Word `m` of lane `4 r + c` gets elements `2 c` and `2 c + 1` of row `r` of matrix
/// `m`, or of that column if `IsTransposed`.
template <bool IsTransposed = false>
__device__ __forceinline__ uint4 load_matrices([[maybe_unused]] const void* row) {
  static_assert(detail::has_matrix_loads || (IsTransposed && !IsTransposed),
                "ldmatrix needs sm_80");
  uint4 words{};
#if TILEKIT_DETAIL_PTX_ARCH >= 800
#define TILEKIT_LDMATRIX(order)                                             \
  TILEKIT_DETAIL_PTX(words = ldmatrix<IsTransposed>(row),                   \
                     "ldmatrix.sync.aligned.m8n8.x4" order                  \
                     ".shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(words.x), \
                     "=r"(words.y), "=r"(words.z),                          \
                     "=r"(words.w) : "r"(unsigned(__cvta_generic_to_shared(row))) : "memory")
  if constexpr (IsTransposed) TILEKIT_LDMATRIX(".trans");
  if constexpr (!IsTransposed) TILEKIT_LDMATRIX("");
#undef TILEKIT_LDMATRIX
#endif
  return words;
}

#if TILEKIT_DETAIL_PTX_ARCH >= 900
/// The reverse, from sm_90 on.
template <bool IsTransposed = false>
__device__ __forceinline__ void store_matrices(void* row, uint4 words) {
#define TILEKIT_STMATRIX(order)                                                             \
  TILEKIT_DETAIL_PTX(                                                                       \
      stmatrix<IsTransposed>(row, words),                                                   \
      "stmatrix.sync.aligned.m8n8.x4" order                                                 \
      ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(unsigned(__cvta_generic_to_shared(row))), \
      "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w) : "memory")
  if constexpr (IsTransposed) TILEKIT_STMATRIX(".trans");
  if constexpr (!IsTransposed) TILEKIT_STMATRIX("");
#undef TILEKIT_STMATRIX
}
#endif

}  // namespace tilekit
