// Rows that lie anywhere, as those of a paged cache do, and how warps copy them to a shared tile.
#pragma once

#include "../platform/pairs.hpp"
#include "../warp/collectives.hpp"
#include "swizzled.hpp"
#include "tiled.hpp"

namespace tilekit {

/// What `scattered` returns.
template <class Find> struct Scattered {
  Find find;
  int cols;

  using Element = detail::remove_const_t<detail::remove_pointer_t<decltype(find(0))>>;
};

/// A source for `copy`. `find(row)` gives the start of a row of `cols` elements in whole, aligned
/// packs of 16 bytes, or null for zeros. Elements of `e4m3` are widened to the tile's type.
template <class Find>
__device__ __forceinline__ Scattered<Find> scattered(const Find& find, int cols) {
  return {find, cols};
}

namespace detail {

/// A thread's packs of such rows. Each warp has a band of the tile, in which a lane finds one row
/// for all. A pack of `e4m3` lands in the first of the slots that it will fill.
template <class Shared, int Threads, class From> class ScatteredPacks {
  using T = typename Shared::Element;
  static constexpr int len = max_pack_bytes / sizeof(From), across = Shared::panel_cols / len;
  static constexpr int band = Shared::rows / (Threads / wave_size);
  static constexpr int group = band < wave_size ? band : wave_size, at_once = wave_size / across;
  static constexpr int panels = Shared::cols / Shared::panel_cols;
  static_assert(band * Threads == Shared::rows * wave_size && band % group == 0,
                "each warp must get as many rows: up to a wave of them, or whole waves");
  static_assert(is_same<From, T> || (is_same<From, e4m3> && sizeof(T) <= 4),
                "scattered rows have the tile's type, or are e4m3");

 public:
  /// The slots that a pack fills, the groups of a band, and this thread's packs of one group.
  static constexpr int parts = sizeof(T) / sizeof(From), groups = band / group;
  static constexpr int count = (group + at_once - 1) / at_once * panels;

  /// Calls `visit(i, slot, source, is_inside)`. All lanes call it.
  template <class Find, class Visit>
  static __device__ __forceinline__ void each_source(Shared& tile, const Scattered<Find>& from,
                                                     Coord at, bool reads, const Visit& visit) {
    const int col = at.col + lane_id() % across * len;
#pragma unroll 1
    for (int turn = 0; turn < groups; ++turn) {
      const From* own = nullptr;
      if (reads && from.cols > 0 && lane_id() < group)
        own = from.find(at.row + top(turn) + lane_id());
#pragma unroll
      for (int i = 0; i < count; i += panels) {
        const size_t line = shuffle(reinterpret_cast<size_t>(own), row(i));
        const size_t first = line + col * sizeof(From);
#pragma unroll
        for (int panel = 0; panel < panels; ++panel) {
          const int after = panel * Shared::panel_cols;
          if (!exists(i)) continue;
          visit(i + panel, slot(tile, turn, i + panel, 0),
                reinterpret_cast<const From*>(first + after * sizeof(From)),
                line != 0 && col + after < from.cols);
        }
      }
    }
  }

  /// Fills the slots from the packs that `pack(i, slot)` gives.
  template <class Read>
  static __device__ __forceinline__ void fill(Shared& tile, const Read& pack) {
#pragma unroll 1
    for (int turn = 0; turn < groups; ++turn) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (!exists(i)) continue;
        const Pack<uint32_t, 4> words = pack(i, slot(tile, turn, i, 0));
#pragma unroll
        for (int part = 0; part < parts; ++part)
          store_pack(&slot(tile, turn, i, part)->x, widened(words, part));
      }
    }
  }

 private:
  static __device__ __forceinline__ int top(int turn) {
    return (Threads == wave_size ? 0 : threadIdx.x / wave_size * band) + turn * group;
  }
  static __device__ __forceinline__ int row(int i) {
    return lane_id() / across + i / panels * at_once;
  }
  static __device__ __forceinline__ bool exists(int i) {
    return group % at_once == 0 || row(i) < group;
  }

  static __device__ __forceinline__ uint4* slot(Shared& tile, int turn, int i, int part) {
    const int below = i / panels * at_once;
    const Place first{top(turn) + row(0) + below % 8, lane_id() % across * len};
    const Place step{below / 8 * 8, i % panels * Shared::panel_cols + part * len / parts};
    return reinterpret_cast<uint4*>(tile.at(Shared::offset(first, step)));
  }

  static __device__ __forceinline__ Pack<uint32_t, 4> widened(const Pack<uint32_t, 4>& words,
                                                              int part) {
    Pack<uint32_t, 4> wide = words;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (parts == 2) wide[i] = widen_pair<T, From>(words[2 * part + i / 2], i % 2);
      if constexpr (parts == 4)
        wide[i] = __float_as_uint(half_of<f16>(widen_pair<f16, From>(words[part], i / 2), i % 2));
    }
    return wide;
  }
};

/// The second half of asynchronous copies, once a thread's own have landed.
template <int Threads> struct Widen {
  template <class Shared, class From, class... Hint>
  __device__ __forceinline__ void operator()(Shared&, const From&, Coord, Hint...) {}

  template <class Shared, class Find, class... Hint>
  __device__ __forceinline__ void operator()(Shared& to, const Scattered<Find>&, Coord, Hint...) {
    using Packs = ScatteredPacks<Shared, Threads, typename Scattered<Find>::Element>;
    if constexpr (Packs::parts > 1)
      Packs::fill(to, [](int, const uint4* slot) { return load_pack<4>(&slot->x); });
  }
};

}  // namespace detail
}  // namespace tilekit
