// The parts of a row formula that are not of the row's type. Lines clip, as a thread's chunk may
// lie past the row's end.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons::rows {

using namespace primitives;

/// The elements that one access moves, of `N`.
template <class U, int N>
inline constexpr int piece_len = sizeof(U) * N < max_pack_bytes ? N : max_pack_bytes / sizeof(U);

template <class Function> struct ByColumn {
  Function function;
  int64_t last;

  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    auto results = chunk.values;
#pragma unroll
    for (int i = 0; i < Chunk::len; ++i) results[i] = function(min(chunk.col + i, last));
    return results;
  }
};

template <class U> struct AnyRow {
  Line<const U> line;

  template <class Chunk> __device__ __forceinline__ auto operator()(const Chunk& chunk) const {
    constexpr int len = piece_len<U, Chunk::len>;
    Pack<Pack<U, len>, Chunk::len / len> pieces;
#pragma unroll
    for (int i = 0; i < Chunk::len / len; ++i)
      pieces[i] = line.template load<len>(chunk.col + i * len);
    return cast<Wide<typename Chunk::Element>>(bit_cast<Pack<U, Chunk::len>>(pieces));
  }
};

template <class U> struct CastTo {
  template <class Values> __device__ __forceinline__ auto operator()(const Values& values) const {
    return cast<U>(values);
  }
};

template <class U, class Formula, class Convert> struct OtherOutput {
  Line<U> line;
  Formula formula;
  Convert convert;

  template <class Chunk> __device__ __forceinline__ void operator()(const Chunk& chunk) const {
    constexpr int len = piece_len<U, Chunk::len>;
    const auto pieces = bit_cast<Pack<Pack<U, len>, Chunk::len / len>>(convert(formula.at(chunk)));
#pragma unroll
    for (int i = 0; i < Chunk::len / len; ++i) line.store(chunk.col + i * len, pieces[i]);
  }
};

}  // namespace tilekit::skeletons::rows
