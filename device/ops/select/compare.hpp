#include <tilekit/tilekit.hpp>

template <class T> struct Compared {
  /// It is the outcomes that count, or for `!=` those that do not.
  __device__ bool operator()(const Outcomes& wanted, tilekit::Wide<T> a, tilekit::Wide<T> b) const {
    const unsigned outcome =
        (a < b ? wanted.less : 0) | (a == b ? wanted.equal : 0) | (a > b ? wanted.greater : 0);
    return outcome != wanted.inverts;
  }
};
