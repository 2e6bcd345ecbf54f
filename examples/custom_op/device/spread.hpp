#include <tilekit/tilekit.hpp>

struct Spread {
  __device__ float2 identity() const { return make_float2(INFINITY, -INFINITY); }
  __device__ float2 add(float2 range, float x, size_t) const {
    return merge(range, make_float2(x, x));
  }
  __device__ float2 merge(float2 a, float2 b) const {
    return make_float2(fminf(a.x, b.x), fmaxf(a.y, b.y));
  }
  __device__ float finish(float2 range, size_t) const { return range.y - range.x; }
};
