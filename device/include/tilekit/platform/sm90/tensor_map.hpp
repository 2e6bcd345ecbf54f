// The twins of the arguments that TMA takes.
#pragma once

#include "../platform.hpp"

namespace tilekit {

/// A view and a tile's shape, as TMA takes them. Only TMA reads it.
template <class T> struct alignas(64) TensorMap {
  using Element = T;
  uint64_t opaque[16];
};

/// The same, for TMA to write.
template <class T> struct TensorMapMut : TensorMap<T> {};

}  // namespace tilekit
