// Where RoPE's kernels put a token's keys and values.
#pragma once

#include <tilekit/primitives.hpp>

/// -1 unless the cache has it and no later token of this launch does. All threads call it.
template <class Args> __device__ __forceinline__ int cache_slot(const Args& args, size_t token) {
  if (!args.slots) return -1;
  const int slot = (*args.slots)[token];
  bool is_taken = false;
  for (size_t later = token + 1 + threadIdx.x; later < args.tokens[1]; later += blockDim.x)
    is_taken |= (*args.slots)[later] == slot;
  const size_t slots = args.codes ? (*args.codes)[0].shape(0) * (*args.codes)[0].shape(2)
                                  : (*args.cache)[0].shape(0) * (*args.cache)[0].shape(2);
  return __syncthreads_or(is_taken) || unsigned(slot) >= slots ? -1 : slot;
}
