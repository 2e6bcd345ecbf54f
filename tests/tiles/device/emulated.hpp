#include "product.hpp"

/// RDNA 3's instruction, with its sums taken to lie as RDNA 4's do.
struct Mistaken : tilekit::detail::AmdLayout<32, 16> {};
template <> struct tilekit::detail::cpu::Wiring<Mistaken> : Wiring<tilekit::layouts::WmmaGfx11> {};

template <unsigned Layout> struct Emulated {
  __device__ void operator()(const ProductArgs& args) const {
    using namespace tilekit::layouts;
    if constexpr (tilekit::wave_size != 32) {
      __trap();
    } else if constexpr (Layout == 0) {
      ProductIn<WmmaGfx11>{}(args);
    } else if constexpr (Layout == 1) {
      ProductIn<WmmaGfx12>{}(args);
    } else if constexpr (Layout == 2) {
      ProductIn<Plain>{}(args);
    } else {
      ProductIn<Mistaken>{}(args);
    }
  }
};
