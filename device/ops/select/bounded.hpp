#include <tilekit/tilekit.hpp>

/// Every bad index becomes the length, so that few bits tell all indices apart.
template <class I> struct Bounded {
  __device__ uint64_t operator()(const tilekit::Array<size_t, 2>& limit_and_len, I index) const {
    return index < limit_and_len[0] ? index : limit_and_len[1];
  }
};
