#include <tilekit/activations.hpp>

template <class T> struct Apply {
  // So the function is chosen once for a pack.
  static constexpr bool takes_packs = true;

  template <int N>
  __device__ __forceinline__ auto operator()(Function function,
                                             const tilekit::Pack<T, N>& pack) const {
    using namespace tilekit;
    using Value = Wide<T>;
    const auto values = cast<Value>(pack);
    switch (function) {
      case Function::Neg:
        return map([](Value x) { return -x; }, values);
      case Function::Abs:
        return map([](Value x) { return fabs(x); }, values);
      case Function::Relu:
        return map([](Value x) { return relu(x); }, values);
      case Function::Sigmoid:
        return map([](T x) { return sigmoid(x); }, pack);
      case Function::Silu:
        return map([](T x) { return silu(x); }, pack);
      case Function::Gelu:
        return map([](T x) { return gelu(x); }, pack);
      case Function::GeluTanh:
        return map([](T x) { return gelu_tanh(x); }, pack);
      case Function::Tanh:
        return map([](Value x) { return tanh(x); }, values);
      case Function::Exp:
        return map([](Value x) { return exp(x); }, values);
      case Function::Log:
        return map([](Value x) { return log(x); }, values);
      case Function::Sqrt:
        return map([](Value x) { return sqrt(x); }, values);
      case Function::Rsqrt:
        return map([](Value x) { return rsqrt(x); }, values);
      default:
        return values;
    }
  }
};
