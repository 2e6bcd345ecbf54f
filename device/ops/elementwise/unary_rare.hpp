// The functions and types that are too rare to have all of `Apply`'s kernels.
#include "in_turn.hpp"

template <class T> struct ApplyRare {
  static constexpr bool takes_packs = true;
  using Value = tilekit::Wide<T>;

  template <int N>
  __device__ __forceinline__ auto operator()(const tilekit::Tuple<Function, double>& options,
                                             const tilekit::Pack<T, N>& pack) const {
    using namespace tilekit;
    const Function function = get<0>(options);
    const auto values = cast<Value>(pack);
    if constexpr (primitives::is_same<T, bool>) {
      return map([](bool x) { return !x; }, values);
    } else if constexpr (primitives::is_integral<T>) {
      const auto sign = [](T x) { return T(x > 0 ? 1 : x == 0 ? 0 : -1); };
      if (function == Function::Not) return map([](T x) { return T(~x); }, values);
      if (function == Function::Neg) return map([](T x) { return subtract(T(0), x); }, values);
      if (function == Function::Abs) return map([&](T x) { return multiply(x, sign(x)); }, values);
      if (function == Function::Relu) return map([](T x) { return x > 0 ? x : T(0); }, values);
      return function == Function::Sign ? map(sign, values) : values;
    } else {
      const Value slope = Value(get<1>(options));
      switch (function) {
        case Function::Sign:
          return map([](Value x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }, values);
        case Function::Floor:
          return map([](Value x) { return floor(x); }, values);
        case Function::Ceil:
          return map([](Value x) { return ceil(x); }, values);
        case Function::Round:
          return map([](Value x) { return rint(x); }, values);
        case Function::Trunc:
          return map([](Value x) { return trunc(x); }, values);
        case Function::LeakyRelu:
          return map([&](Value x) { return x > 0 ? x : x * slope; }, values);
        default:
          return map_in_turn([&](Value x) { return of_float(function, x); }, values);
      }
    }
  }

  static __device__ __forceinline__ Value of_float(Function function, Value x) {
    switch (function) {
      case Function::Softplus:
        return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
      case Function::Erf:
        return erf(x);
      case Function::Expm1:
        return expm1(x);
      case Function::Log1p:
        return log1p(x);
      case Function::Sin:
        return sin(x);
      case Function::Cos:
        return cos(x);
      case Function::Tan:
        return tan(x);
      case Function::Asin:
        return asin(x);
      case Function::Acos:
        return acos(x);
      case Function::Atan:
        return atan(x);
      case Function::Sinh:
        return sinh(x);
      case Function::Cosh:
        return cosh(x);
      case Function::Asinh:
        return asinh(x);
      case Function::Acosh:
        return acosh(x);
      case Function::Atanh:
        return atanh(x);
      default:
        return 1 / x;
    }
  }
};
