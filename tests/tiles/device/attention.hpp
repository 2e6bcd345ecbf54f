#include <tilekit/tilekit.hpp>

#include <tilekit/attention/portable.hpp>

template <unsigned Generation> struct RdnaAttention {
  /// What the kernel reads of a problem, for one causal head.
  struct Problem {
    unsigned heads, group, rows, queries, keys, width, parts;
    float scale;
    bool is_causal, ends_align;
    tilekit::View<f16> q, k, v;
    tilekit::ViewMut<f16> out;
    tilekit::SliceMut<float> partials{nullptr, 0};
    tilekit::Optional<tilekit::Slice<unsigned>> key_lens{};
    tilekit::Optional<tilekit::View<f16>> bias{};
    tilekit::Optional<tilekit::ViewMut<float>> log_sum_exp{};
  };

  struct Inner {
    unsigned first, tiles;
    Problem problem;
  };

  __device__ void operator()(const RdnaAttentionArgs& args) const {
    using namespace tilekit;
    if constexpr (wave_size == 32) {
      using Layout = detail::conditional_t<Generation == 3, layouts::WmmaGfx11, layouts::WmmaGfx12>;
      const unsigned len = args.x.shape(2), width = args.x.shape(3);
      const Problem problem{1, 1,    len,   len,    len,    width,  1,
                            1, true, false, args.x, args.x, args.x, args.out};
      detail::attention::Portable<f16, 32, Layout>{}(Inner{0, gridDim.x, problem});
    }
  }
};
