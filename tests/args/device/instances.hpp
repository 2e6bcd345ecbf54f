#include <tilekit/tilekit.hpp>

namespace echo {

template <class T, size_t N, bool Reversed> struct Repeat {
  __device__ void operator()(const RepeatArgs<T, N>& args) const {
    const T value = args.values[Reversed ? N - 1 - threadIdx.x : threadIdx.x];
    for (size_t i = threadIdx.x; i < args.out.size(); i += N) args.out[i] = value + T(args.tag);
  }
};

}  // namespace echo

struct Elsewhere {
  __device__ void operator()(const tilekit::Tuple<>&) const {}
};

struct LookUp {
  __device__ int64_t operator()(const Table& table, uint8_t index) const {
    return index < table.entries.size() ? table.entries[index] + table.offset : -1;
  }
};
