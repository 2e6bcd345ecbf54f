#include <tilekit/attention.hpp>

struct Documents : tilekit::ScoreFunctor<64> {
  DocumentOptions tokens;

  __device__ bool keeps(tilekit::Query query, int key) const {
    return !tokens.is_padding(query.entry, key);
  }

  __device__ tilekit::KeyRange seen(tilekit::Query query) const {
    return {tokens.bounds(query.entry, query.index, 0), tokens.bounds(query.entry, query.index, 1)};
  }
};
