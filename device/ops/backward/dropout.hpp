// Dropout. Element `i` is kept if word `i` of the generator is below the threshold.
#include <tilekit/primitives.hpp>
#include <tilekit/random.hpp>

template <class T> struct DropPacks {
  __device__ void operator()(const DropPacksArgs<T>& args) const {
    using namespace tilekit;
    constexpr int pack_len = max_pack_bytes / sizeof(T), counters = (pack_len + 3) / 4;
    const int64_t len = args.y.size();
    const uint64_t offset = args.offset + (args.state ? (*args.state)[0] : 0);
    const int64_t first = int64_t(blockIdx.x) * args.packs_each * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (unsigned turn = 0; turn < args.packs_each; ++turn) {
      const int64_t at = (first + turn * blockDim.x) * pack_len;
      if (at >= len) return;
      const auto read = [&](const Slice<T>& from) {
        return Line<const T>{from.data(), len, 1}.template load<pack_len>(at);
      };
      // In place, a line's own unaligned load would touch elements that other threads write.
      const Line<const T> line{args.x.data(), len, 1};
      const bool is_shared = line.data == args.y.data() && line.template lead<pack_len>() != 0;
      const auto x = is_shared ? line.template load_elements<pack_len>(at) : read(args.x);
      Pack<T, pack_len> residual{};
      if (args.residual) residual = read(*args.residual);
      Pack<uint4, counters> drawn;
#pragma unroll
      for (int i = 0; i < counters; ++i) drawn[i] = philox(args.seed, offset, at / 4 + i);
      const auto words = primitives::bit_cast<Pack<uint32_t, 4 * counters>>(drawn);
      auto y = cast<Wide<T>>(x);
#pragma unroll
      for (int i = 0; i < pack_len; ++i) {
        const uint32_t word = pack_len == 2 && at % 4 != 0 ? words[i % 2 + 2] : words[i];
        y[i] = word < args.threshold ? y[i] * get<sizeof(T) == 8>(args.scale) : 0;
      }
      if (args.residual) y = map(Sum{}, y, cast<Wide<T>>(residual));
      Line<T>{args.y.data(), len, 1}.store(at, cast<T>(y));
    }
  }
};
