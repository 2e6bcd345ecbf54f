// The gradients of RMS norm, or if it `IsCentred` of layer norm, from the saved statistics.
#include <tilekit/primitives.hpp>

template <class T, class Value, unsigned IsCentred> struct NormGradient {
  /// Each fusion is spelled out, so that the kernels for all addresses round alike.
  struct MultiplyAdd {
    __device__ __forceinline__ Value operator()(Value a, Value b, Value c) const {
      return tilekit::primitives::multiply_add(a, b, c);
    }
  };

  template <class Row>
  __device__ void operator()(const NormGradientOptions<T, Value>& options, Row& row) const {
    const Value scale = row.per_row(options.scale);
    const auto dy = row.second();
    const auto weight = row.per_column(options.weight, 1);
    const auto normal = normalized(options, scale, row);
    Value shift = 0;
    if constexpr (IsCentred) shift = row.mean(dy * weight);
    const Value slope = row.mean(dy * weight * normal);
    const auto rest = each(MultiplyAdd{}, normal, -slope, each(MultiplyAdd{}, dy, weight, -shift));
    const auto dx = each(MultiplyAdd{}, rest, scale, row.third());
    if constexpr (IsCentred) {
      row.store(dx, row.column_sums(dy * normal, dy));
    } else {
      row.store(dx, row.column_sums(dy * normal));
    }
  }

  template <class Row>
  static __device__ __forceinline__ auto normalized(const NormGradientOptions<T, Value>& options,
                                                    Value scale, Row& row) {
    if constexpr (!IsCentred) {
      return row.values() * scale;
    } else if constexpr (sizeof(T) == 2) {
      return (row.values() - row.per_row(*options.mean)) * scale;
    } else {
      // The saved mean's rounding would show where it is many deviations from zero.
      const auto centred = row.values() - row.per_row(*options.mean);
      return each(MultiplyAdd{}, centred, scale, -row.mean(centred * scale));
    }
  }
};
