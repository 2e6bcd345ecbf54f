// Every operator, for scalars and for those that are too rare to have all of `Combine`'s kernels.
#include "binary.hpp"
#include "in_turn.hpp"

template <class T> struct CombineAny {
  static constexpr bool takes_packs = true;
  using Value = tilekit::Wide<T>;

  template <int N>
  __device__ __forceinline__ auto operator()(Operator op, const tilekit::Pack<T, N>& left,
                                             const tilekit::Pack<T, N>& right) const {
    using namespace tilekit;
    constexpr bool is_integer = primitives::is_integral<T>;
    if (op <= Operator::Max && !(is_integer && op == Operator::Div)) {
      return Combine<T>{}(op, left, right);
    }
    const auto a = cast<Value>(left), b = cast<Value>(right);
    if constexpr (is_integer) {
      if (op == Operator::And) return map([](T x, T y) { return T(x & y); }, a, b);
      if (op == Operator::Or) return map([](T x, T y) { return T(x | y); }, a, b);
      if (op == Operator::Xor) return map([](T x, T y) { return T(x ^ y); }, a, b);
      return map_in_turn([op](T x, T y) { return of_integers(op, x, y); }, a, b);
    } else {
      return map_in_turn([op](Value x, Value y) { return of_floats(op, x, y); }, a, b);
    }
  }

  static __device__ __forceinline__ T of_integers(Operator op, T a, T b) {
    using tilekit::multiply;
    constexpr bool is_signed = T(-1) < T(1);
    const auto is_negative = [](T x) { return is_signed && int64_t(x) < 0; };
    if (op == Operator::ShiftLeft || op == Operator::ShiftRight) {
      const bool is_left = op == Operator::ShiftLeft;
      if (uint64_t(b) >= 8 * sizeof(T)) return T(!is_left && is_negative(a) ? -1 : 0);
      return is_left ? T(uint64_t(a) << b) : T(a >> b);
    }
    if (op == Operator::Pow) {
      if (is_negative(b) && a != 1 && a != T(-1)) return 0;
      T power = 1;
      for (uint64_t left = is_negative(b) ? b & 1 : b; left != 0; left /= 2, a = multiply(a, a)) {
        if (left & 1) power = multiply(power, a);
      }
      return power;
    }
    if (b == 0) return 0;
    // A CPU traps at the least integer over -1.
    T quotient = is_signed && b == T(-1) ? multiply(a, b) : T(a / b);
    T rest = tilekit::subtract(a, multiply(quotient, b));
    const bool floors = op == Operator::FloorDiv || op == Operator::FloorRem;
    if (floors && rest != 0 && is_negative(rest) != is_negative(b)) --quotient, rest += b;
    return op == Operator::Rem || op == Operator::FloorRem ? rest : quotient;
  }

  static __device__ __forceinline__ Value of_floats(Operator op, Value a, Value b) {
    if (op == Operator::Pow) return pow(a, b);
    if (op == Operator::Atan2) return atan2(a, b);
    const Value rest = fmod(a, b);
    if (op == Operator::Rem) return rest;
    const bool is_past = rest != 0 && (rest < 0) != (b < 0);
    if (op == Operator::FloorRem) return rest == 0 ? copysign(rest, b) : is_past ? rest + b : rest;
    // The floor of the rounded quotient would be one too great where that rounds up to a whole.
    const Value whole = rint((a - rest) / b) - is_past, ratio = a / b;
    return b == 0 ? ratio : whole == 0 ? copysign(whole, ratio) : whole;
  }
};
