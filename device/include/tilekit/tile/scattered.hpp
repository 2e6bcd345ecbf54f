// Rows that lie anywhere, as those of a paged cache do, and how warps copy them to a shared tile.
#pragma once

#include "../platform/global_pointer.hpp"
#include "../platform/or_null.hpp"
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
/// for all. Packs of `e4m3` land at the start of their panel's row.
template <class Shared, int Threads, class From> class ScatteredPacks {
  using T = typename Shared::Element;
  static constexpr int len = max_pack_bytes / sizeof(From);
  static constexpr int band = Shared::rows / (Threads / wave_size);
  static constexpr int group = band < wave_size ? band : wave_size;
  /// A row's lanes take a strip at a time. Where a warp has many rows, fewer lanes share each, and
  /// so each address is passed on fewer times.
  static constexpr int across =
      band == group || Shared::panel_cols <= 4 * len ? Shared::panel_cols / len : 4;
  static constexpr int strip = across * len, strips = Shared::cols / strip;
  static constexpr int at_once = wave_size / across;
  static_assert(band * Threads == Shared::rows * wave_size && band % group == 0,
                "each warp must get as many rows: up to a wave of them, or whole waves");
  static_assert(is_same<From, T> || (is_same<From, e4m3> && sizeof(T) <= 4),
                "scattered rows have the tile's type, or are e4m3");

 public:
  /// The slots that a pack fills, the groups of a band, and this thread's packs of one group.
  static constexpr int parts = sizeof(T) / sizeof(From), groups = band / group;
  static constexpr int count = (group + at_once - 1) / at_once * strips;

  /// This lane's row of each group.
  using Lines = Pack<size_t, groups>;

  template <class Find>
  static __device__ __forceinline__ Lines find(const Scattered<Find>& from, Coord at, bool reads) {
    Lines lines{};
    if (reads && from.cols > 0 && lane_id() < group) {
#pragma unroll
      for (int turn = 0; turn < groups; ++turn)
        lines[turn] = reinterpret_cast<size_t>(from.find(at.row + top(turn) + lane_id()));
    }
    return lines;
  }

  /// Calls `visit(i, landing, source, is_inside)` for the columns from `first` of rows that have
  /// `cols`. All lanes call it.
  template <class Visit>
  static __device__ __forceinline__ void each_source(Shared& tile, Lines lines, int first, int cols,
                                                     const Visit& visit) {
    const int col = first + lane_id() % across * len;
    const auto each = [&](int turn, size_t own, bool is_whole) __attribute__((always_inline)) {
#pragma unroll
      for (int i = 0; i < count; i += strips) {
        const size_t line = shuffle(own, row(i)), start = line + col * sizeof(From);
#pragma unroll
        for (int piece = 0; piece < strips; ++piece) {
          const int after = piece * strip;
          if (!exists(i)) continue;
          visit(i + piece, landing(tile, turn, i + piece),
                global_pointer<From>(start + after * sizeof(From)),
                is_whole || (line != 0 && col + after < cols));
        }
      }
    };
    // A warp that has many groups is short of time, and the tests are half of its instructions.
    if constexpr (groups > 1) {
      bool has_gaps = first + Shared::cols > cols;
#pragma unroll
      for (int turn = 0; turn < groups; ++turn) has_gaps |= lines[turn] == 0;
      if (!__any_sync(whole_wave, has_gaps)) {
#pragma unroll
        for (int turn = 0; turn < groups; ++turn) each(turn, lines[turn], true);
        return;
      }
    }
#pragma unroll 1
    for (int turn = 0; turn < groups; ++turn) {
      each(turn, lines[0], false);
#pragma unroll
      for (int i = 1; i < groups; ++i) lines[i - 1] = lines[i];
    }
  }

  /// Fills the slots from the packs that `pack(i, landing)` gives. It asks for up to `Batch` before
  /// it stores any, as no load can pass a store.
  template <int Batch = 1, bool HaveLanded = false, class Read>
  static __device__ __forceinline__ void fill(Shared& tile, const Read& pack) {
#pragma unroll 1
    for (int turn = 0; turn < groups; ++turn) {
#pragma unroll
      for (int first = 0; first < count; first += Batch) {
        Pack<uint32_t, 4> words[Batch] = {};
#pragma unroll
        for (int i = first; i < first + Batch; ++i) {
          if (i < count && exists(i)) words[i - first] = pack(i, landing(tile, turn, i));
        }
        if constexpr (HaveLanded) __syncwarp();
#pragma unroll
        for (int i = first; i < first + Batch; ++i) {
          if (i >= count || !exists(i)) continue;
#pragma unroll
          for (int part = 0; part < parts; ++part)
            store_pack(&slot(tile, turn, i, parts, part)->x, widened(words[i - first], part));
        }
      }
    }
  }

 private:
  static __device__ __forceinline__ int top(int turn) {
    return (Threads == wave_size ? 0 : threadIdx.x / wave_size * band) + turn * group;
  }
  static __device__ __forceinline__ int row(int i) {
    return lane_id() / across + i / strips * at_once;
  }
  static __device__ __forceinline__ bool exists(int i) {
    return group % at_once == 0 || row(i) < group;
  }

  /// The `part`th of this lane's slots in a row, if each has so many.
  static __device__ __forceinline__ uint4* slot(Shared& tile, int turn, int i, int each, int part) {
    constexpr int slot_len = len / parts;
    const int below = i / strips * at_once;
    const Place first{top(0) + row(0) + below % 8, lane_id() % across * each * slot_len};
    const Place step{turn * group + below / 8 * 8, i % strips * strip + part * slot_len};
    return reinterpret_cast<uint4*>(tile.at(Shared::offset(first, step)));
  }

  /// With gaps between them, cp.async would fetch each sector twice.
  static __device__ __forceinline__ uint4* landing(Shared& tile, int turn, int i) {
    return slot(tile, turn, i, 1, 0);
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
template <int Threads, int Batch> struct Widen {
  template <class Shared, class From, class... Hint>
  __device__ __forceinline__ void operator()(Shared&, const From&, Coord, Hint...) {}

  template <class Shared, class Find, class... Hint>
  __device__ __forceinline__ void operator()(Shared& to, const Scattered<Find>&, Coord, Hint...) {
    using Packs = ScatteredPacks<Shared, Threads, typename Scattered<Find>::Element>;
    if constexpr (Packs::parts > 1)
      Packs::template fill<Batch, true>(
          to, [](int, const uint4* slot) { return load_pack<4>(&slot->x); });
  }
};

}  // namespace detail
}  // namespace tilekit
