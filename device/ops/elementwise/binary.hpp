#include <tilekit/primitives.hpp>

template <class T> struct Combine {
  // So the operator is chosen once for a pack.
  static constexpr bool takes_packs = true;

  template <int N>
  __device__ auto operator()(Operator op, const tilekit::Pack<T, N>& left,
                             const tilekit::Pack<T, N>& right) const {
    using namespace tilekit;
    using namespace primitives;
    using Value = Wide<T>;
    const auto a = cast<Value>(left), b = cast<Value>(right);
    if (op == Operator::Add) return map(Sum{}, a, b);
    if (op == Operator::Mul) return map([](Value x, Value y) { return multiply(x, y); }, a, b);
    if (op == Operator::Sub) return map([](Value x, Value y) { return subtract(x, y); }, a, b);
    if constexpr (!is_integral<T>) {
      if (op == Operator::Div) return map([](Value x, Value y) { return x / y; }, a, b);
    }
    return op == Operator::Min ? map(Min{}, a, b) : map(Max{}, a, b);
  }
};
