// RoPE of operands that lie in packs, with no norm. A thread has two packs of one head, and the
// blocks along y share a token. It gives the same bits as `Rotate`, but for those of a NaN.
#include "rope_slots.hpp"

template <class T> struct RotatePacks {
  using Args = RotateArgs<T>;
  static constexpr int len = tilekit::max_pack_bytes / sizeof(T);
  using Values = tilekit::Pack<T, len>;

  /// A large cache misses the TLB, which takes as long as all the rest. The slot may not have been
  /// written yet, and then the wrong row is fetched.
  __device__ void read_ahead(const Args& args) const {
    using namespace tilekit;
    if (!args.cache || blockIdx.y + 1 < gridDim.y || threadIdx.x >= 2) return;
    const Divisor size = Divisor::of(args.page_size);
    const unsigned slot = __ldcv(&(*args.slots)[args.tokens[0] + blockIdx.x]);
    const auto& cache = (*args.cache)[threadIdx.x];
    if (slot < cache.shape(0) * size.value && !cache.empty())
      prefetch(&cache(slot / size, 0, slot % size), max_pack_bytes);
  }

  __device__ void operator()(const Args& args) const {
    using namespace tilekit;
    const size_t token = args.tokens[0] + blockIdx.x;
    const unsigned position = args.rotation.positions[token];
    const Divisor each = Divisor::of(args.threads_each);
    const unsigned index = blockIdx.y * blockDim.x + threadIdx.x, i = index % each;
    const unsigned queries = args.out.shape(1), keys = args.k ? args.k->shape(1) : 0;
    // The heads of q come first, then those of k, and then those of v.
    unsigned head = index / each;
    const bool is_query = head < queries, is_value = head >= queries + keys;
    head -= is_query ? 0 : is_value ? queries + keys : queries;

    const T* from = nullptr;
    unsigned width = 0;
    const auto take = [&](const auto& view) { from = &view(token, head), width = view.shape(2); };
    if (is_query) {
      args.q ? take(*args.q) : take(args.out);
    } else if (!is_value) {
      take(*args.k);
    } else if (args.v && head < keys) {
      take(*args.v);
    }
    const unsigned pairs = is_value ? 0 : args.rotation.table.shape(1);
    const bool turns = i * len < pairs;
    const bool is_apart = turns && args.rotation.pairing == Pairing::Halves;
    const unsigned a = is_apart ? i * len : 2 * i * len, b = a + (is_apart ? pairs : len);
    Values x{}, y{};
    if (a < width) x = load_pack<len>(from + a);
    if (b < width) y = load_pack<len>(from + b);
    if (!is_query && args.slots) prefetch(&(*args.slots)[token]);
    if (turns) turn(args.rotation, position, i * len, x, y);

    const bool has_keys = (blockIdx.y + 1) * blockDim.x > queries * each.value;
    const int slot = has_keys ? cache_slot(args, token) : -1;
    if (a >= width || (!is_query && !args.k_out && slot < 0)) return;
    const Divisor size = Divisor::of(args.page_size);
    const unsigned page = unsigned(slot) / size, row = unsigned(slot) % size;
    T* const to = is_query     ? &args.out(token, head)
                  : args.k_out ? &(*args.k_out)(token, head)
                  : is_value   ? &(*args.cache)[1](page, head, row)
                               : &(*args.cache)[0](page, head, row);
    store_pack(to + a, x);
    if (b < width) store_pack(to + b, y);
  }

 private:
  static __device__ __forceinline__ void turn(const Rotation& rotation, unsigned position,
                                              unsigned first, Values& x, Values& y) {
    using namespace tilekit;
    auto angles = map([](float) { return NAN; }, Pack<float, 2 * len>{});
    if (position < rotation.table.shape(0))
      angles = primitives::load_packs<2 * len>(&rotation.table(position) + 2 * first);
    const auto turn_pair = [&](int i, T& left, T& right) {
      const float a = float(left), b = float(right), cosine = angles[2 * i];
      const float sine = angles[2 * i + 1] * rotation.sign;
      left = T(fmaf(a, cosine, -b * sine)), right = T(fmaf(b, cosine, a * sine));
    };
    if (rotation.pairing == Pairing::Halves) {
#pragma unroll
      for (int i = 0; i < len; ++i) turn_pair(i, x[i], y[i]);
    } else {
#pragma unroll
      for (int i = 0; i < len / 2; ++i)
        turn_pair(i, x[2 * i], x[2 * i + 1]), turn_pair(len / 2 + i, y[2 * i], y[2 * i + 1]);
    }
  }
};
