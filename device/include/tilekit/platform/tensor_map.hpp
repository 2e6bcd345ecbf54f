// The twins of the arguments that Hopper's copy engine takes.
#pragma once

#include "platform.hpp"

namespace tilekit {

/// A view and a tile's shape, as Hopper's copy engine takes them. Only the engine reads it.
template <class T> struct alignas(64) TensorMap {
  using Element = T;
  uint64_t opaque[16];
};

/// The same, for the engine to write.
template <class T> struct TensorMapMut : TensorMap<T> {};

}  // namespace tilekit
