// How a thread tells the host what each word gave.
#pragma once

#include <tilekit/tilekit.hpp>

constexpr unsigned whole_wave = 0xffffffff;

/// FNV-1a, as on the Rust side.
__device__ constexpr uint64_t key_of(const char* name) {
  uint64_t key = 0xcbf29ce484222325;
  for (; *name != 0; ++name) key = (key ^ uint8_t(*name)) * 0x100000001b3;
  return key;
}

class Thread {
 public:
  __device__ explicit Thread(const ProbeArgs& args)
      : in_block(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)),
        block(blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z)),
        id(block * blockDim.x * blockDim.y * blockDim.z + in_block),
        args(args) {}

  /// Floats of any width go as doubles, integers extended by their sign.
  template <uint64_t Key, class T> __device__ void report(T value) {
    if (used_ == args.slots) __trap();
    uint64_t* const slot = &args.reports[2 * (size_t(id) * args.slots + used_++)];
    slot[0] = Key;
    if constexpr (tilekit::detail::is_integral<T>) {
      slot[1] = uint64_t(value);
    } else {
      slot[1] = __double_as_longlong(double(value));
    }
  }

  __device__ uint64_t input() const { return args.inputs[id]; }

  const int in_block, block, id;
  const ProbeArgs& args;

 private:
  unsigned used_ = 0;
};

/// Reports a value under the text of its expression.
#define REPORT(...) thread.template report<key_of(#__VA_ARGS__)>(__VA_ARGS__)
