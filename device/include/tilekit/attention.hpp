// What a functor that implements `ScoreFn` is made of.
#pragma once

#include "platform/tanh.hpp"
#include "tilekit.hpp"

namespace tilekit {

/// One query of one head. `index` counts within its entry. `position` is that of its own key, which
/// under `Causal::BottomRight` may be negative, and else is the index.
struct Query {
  int entry, head, index, position;
};

/// The keys of an entry from `first` up to `end`.
struct KeyRange {
  int first, end;
};

/// The base of a functor for heads of up to `Width`. It replaces any of the three methods.
template <int Width> struct ScoreFunctor {
  static constexpr int width = Width;

  /// A key's score, of its scaled and capped product. `-INFINITY` masks it.
  __device__ float score(float score, Query, int /* key */) const { return score; }

  /// Whether the query sees the key.
  __device__ bool keeps(Query, int /* key */) const { return true; }

  /// The query sees no key outside these. Steps that no query of a tile sees are skipped.
  __device__ KeyRange seen(Query) const { return {0, 0x7fffffff}; }
};

}  // namespace tilekit
