// AdamW over many tensors. A block takes a stretch of one of them.
#pragma once

#include <tilekit/primitives.hpp>

namespace adamw {

inline constexpr int len = PACK_LEN;

/// Where this block's stretch lies, and this thread's first element of it.
struct Stretch {
  int tensor = 0;
  int64_t first;

  __device__ __forceinline__ explicit Stretch(const Stretches& all) {
    unsigned before = 0;
#pragma unroll 1
    for (int step = TENSORS / 2; step > 0; step /= 2) {
      const unsigned end = all.ends[tensor + step - 1];
      if (blockIdx.x >= end) tensor += step, before = end;
    }
    first = (int64_t(blockIdx.x - before) * all.packs_each * blockDim.x + threadIdx.x) * len;
  }
};

template <class Span> __device__ __forceinline__ auto read(const Span& from, int64_t first) {
  using namespace tilekit;
  using T = typename Span::Element;
  using Word = primitives::Word<len * sizeof(T)>;
  const Line<const T> line{from.data(), int64_t(from.size()), 1};
  // The two ways meet as one word, so that neither waits for its load. A line's own unaligned load
  // would touch elements that other threads write.
  Word word;
  if (first + len <= line.len && misalignment(line.data, sizeof word) == 0) {
    word = primitives::bit_cast<Word>(load_pack<len>(line.data + first));
  } else {
    word = primitives::bit_cast<Word>(line.template load_elements<len>(first));
  }
  return primitives::bit_cast<Pack<T, len>>(word);
}

template <class T>
__device__ __forceinline__ void write(const tilekit::SliceMut<T>& to, int64_t first,
                                      const tilekit::Pack<float, len>& values) {
  tilekit::Line<T>{to.data(), int64_t(to.size()), 1}.store(first, tilekit::cast<T>(values));
}

}  // namespace adamw
