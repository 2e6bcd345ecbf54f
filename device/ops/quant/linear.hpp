#include <tilekit/primitives.hpp>

#include "../gemm/linear.hpp"
#include "divider.hpp"

template <class T, class O, class Bias> struct QuantLinear {
  using Options = QuantOptions<Bias>;
  using Inner = Linear<T, Bias, float, false>;

  template <class Piece>
  __device__ __forceinline__ auto operator()(const Options& options, const Piece& piece) const {
    if constexpr (tilekit::primitives::is_integral<O>) {
      return piece.values;
    } else {
      const auto y = Inner{}(options.linear, piece);
      if (sizeof(O) > 1 || !options.c_scale) return y;
      const codes::Divider<true> divider((*options.c_scale)[0]);
      // A finite value saturates, even if its quotient overflows.
      return tilekit::map(
          [=](float x) {
            const float quotient = divider(x);
            return isinf(quotient) && !isinf(x) ? copysignf(0x1p100f, quotient) : quotient;
          },
          y);
    }
  }

  static __device__ __forceinline__ bool is_identity(const Options& options) {
    return options.linear.is_plain && !options.c_scale;
  }

  static __device__ __forceinline__ void warm(const Options& options, unsigned col) {
    Inner::warm(options.linear, col);
  }
};
