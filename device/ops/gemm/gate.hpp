// `activation(gate) * up` of two matrices, a pack in each thread.
#include <tilekit/primitives.hpp>

#include "activate.hpp"

template <class T> struct GateRows {
  __device__ void operator()(const GateRowsArgs<T>& args) const {
    using namespace tilekit;
    constexpr int len = max_pack_bytes / sizeof(T);
    const int64_t cols = args.y.shape(1);
    const auto place = primitives::divide(thread_index(), (cols + len - 1) / len);
    if (place.quotient >= args.y.shape(0)) return;
    const int64_t col = place.remainder * len;
    const auto read = [&](const View<T>& view) {
      const Line<const T> row{&view(place.quotient), cols, view.stride(1)};
      return cast<float>(row.template load<len>(col));
    };
    const auto gate = read(args.gate), up = read(args.up);
    const auto y =
        map([](float a, float b) { return a * b; }, activate<T>(args.activation, gate), up);
    Line<T>{&args.y(place.quotient), cols, args.y.stride(1)}.store(col, cast<T>(y));
  }
};
