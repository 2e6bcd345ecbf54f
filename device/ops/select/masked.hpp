#include <tilekit/tilekit.hpp>

template <class T> struct Masked {
  __device__ bool operator()(const tilekit::Slice<uint8_t>& mask, T, tilekit::Position at) const {
    return mask[at.index];
  }
};
