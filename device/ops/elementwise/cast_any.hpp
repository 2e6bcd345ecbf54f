// A conversion between types that are known only by their sizes until the launch.
#include "cast.hpp"

template <class From, class To> struct ConvertAny {
  static constexpr bool takes_packs = true;

  template <int N>
  __device__ __forceinline__ tilekit::Pack<To, N> operator()(
      const tilekit::Array<DataType, 2>& types, const tilekit::Pack<From, N>& words) const {
    using namespace tilekit;
    using primitives::bit_cast;
    using Results = primitives::Word<sizeof(To) * N>;
    const auto results = as_type<From>(types[0], [&](auto from) {
      using T = decltype(from);
      const auto values = cast<Wide<T>>(bit_cast<Pack<T, N>>(words));
      if (sizeof(To) == 1 && types[1] == DataType::Bool) {
        return bit_cast<Results>(map([](Wide<T> x) { return To(x != 0); }, values));
      }
      return as_type<To>(types[1], [&](auto to) {
        using O = decltype(to);
        return bit_cast<Results>(cast<O>(map(Convert<Wide<T>, O>{}, values)));
      });
    });
    return bit_cast<Pack<To, N>>(results);
  }

  /// Calls `visit` with a value of the type, which is as large as `Word`. A `bool` is a byte.
  template <class Word, class Visit>
  static __device__ __forceinline__ auto as_type(DataType type, const Visit& visit) {
    if constexpr (sizeof(Word) == 1) {
      if (type == DataType::I8) return visit(int8_t());
      if (type == DataType::E4m3) return visit(tilekit::e4m3());
      if (type == DataType::E5m2) return visit(tilekit::e5m2());
    } else if constexpr (sizeof(Word) == 2) {
      if (type == DataType::F16) return visit(f16());
      if (type == DataType::Bf16) return visit(bf16());
      if (type == DataType::I16) return visit(int16_t());
    } else if constexpr (sizeof(Word) == 4) {
      if (type == DataType::F32) return visit(float());
      if (type == DataType::I32) return visit(int32_t());
    } else {
      if (type == DataType::F64) return visit(double());
      if (type == DataType::I64) return visit(int64_t());
    }
    return visit(Word());
  }
};
