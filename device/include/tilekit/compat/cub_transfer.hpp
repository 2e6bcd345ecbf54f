// Stands for CUB's loads and stores of a block. Every algorithm moves a thread's items directly.
#pragma once

#include "thread_place.hpp"

#define TILEKIT_WORD __device__ __forceinline__

namespace tilekit::detail::compat {

template <int Threads, int Items, bool IsStriped> TILEKIT_WORD int place_of_item(int item) {
  return IsStriped ? item * Threads + thread_rank() : thread_rank() * Items + item;
}

}  // namespace tilekit::detail::compat

namespace cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};

template <class T, int X, int Items, BlockLoadAlgorithm Way = BLOCK_LOAD_DIRECT, int Y = 1,
          int Z = 1>
struct BlockLoad {
  struct TempStorage {};

  BlockLoad() = default;
  TILEKIT_WORD BlockLoad(TempStorage&) {}

  template <class From, class... Fill>
  TILEKIT_WORD void Load(From from, T (&items)[Items], int valid = X * Y * Z * Items,
                         Fill... fill) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      const int at =
          tilekit::detail::compat::place_of_item<X * Y * Z, Items, Way == BLOCK_LOAD_STRIPED>(i);
      (void(items[i] = fill), ...);
      if (at < valid) items[i] = from[at];
    }
  }
};

template <class T, int X, int Items, BlockStoreAlgorithm Way = BLOCK_STORE_DIRECT, int Y = 1,
          int Z = 1>
struct BlockStore {
  struct TempStorage {};

  BlockStore() = default;
  TILEKIT_WORD BlockStore(TempStorage&) {}

  template <class To>
  TILEKIT_WORD void Store(To to, const T (&items)[Items], int valid = X * Y * Z * Items) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      const int at =
          tilekit::detail::compat::place_of_item<X * Y * Z, Items, Way == BLOCK_STORE_STRIPED>(i);
      if (at < valid) to[at] = items[i];
    }
  }
};

}  // namespace cub

#undef TILEKIT_WORD
