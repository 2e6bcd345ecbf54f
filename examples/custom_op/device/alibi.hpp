#include <tilekit/attention.hpp>

struct Alibi : tilekit::ScoreFunctor<128> {
  tilekit::Slice<float> slopes;

  __device__ float score(float score, tilekit::Query query, int key) const {
    return score + slopes[query.head] * float(key - query.position);
  }
};
