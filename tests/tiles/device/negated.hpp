#pragma once

struct Negated {
  __device__ float operator()(float x) const { return SIGN * x; }
};
