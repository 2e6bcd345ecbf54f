// The words that a platform's libraries supply: maths, `printf` and `assert`.
#include "report.hpp"

// `sin(x)` of a float stays a float, and is the same function as `sinf(x)`.
#define UNARY(name)                            \
  static_assert(sizeof(name(x)) == sizeof(x)); \
  thread.template report<key_of(#name)>(single ? name##f(x) : name(x))
#define BINARY(name)                              \
  static_assert(sizeof(name(x, y)) == sizeof(x)); \
  thread.template report<key_of(#name)>(single ? name##f(x, y) : name(x, y))

template <class T> __device__ void maths(Thread& thread) {
  constexpr bool single = sizeof(T) == 4;
  const T x = T(__longlong_as_double(thread.input())), y = T(1.75);
  UNARY(fabs);
  UNARY(floor);
  UNARY(ceil);
  UNARY(trunc);
  UNARY(round);
  UNARY(rint);
  UNARY(sqrt);
  UNARY(rsqrt);
  UNARY(cbrt);
  UNARY(exp);
  UNARY(exp2);
  UNARY(expm1);
  UNARY(log);
  UNARY(log2);
  UNARY(log10);
  UNARY(log1p);
  UNARY(sin);
  UNARY(cos);
  UNARY(tan);
  UNARY(asin);
  UNARY(acos);
  UNARY(atan);
  UNARY(sinh);
  UNARY(cosh);
  UNARY(tanh);
  UNARY(asinh);
  UNARY(acosh);
  UNARY(atanh);
  UNARY(erf);
  UNARY(erfc);
  UNARY(tgamma);
  BINARY(fmin);
  BINARY(fmax);
  BINARY(fmod);
  BINARY(copysign);
  BINARY(pow);
  BINARY(atan2);
  BINARY(hypot);
  REPORT(fma(x, y, -y)), REPORT(ldexp(x, 3)), REPORT(abs(x));
  REPORT(bool(isnan(x))), REPORT(bool(isinf(x))), REPORT(bool(isfinite(x))),
      REPORT(bool(signbit(x)));
  REPORT(x == INFINITY), REPORT(x > FLT_MAX);
}

__device__ inline void fast_maths(Thread& thread) {
  const float x = float(__longlong_as_double(thread.input()));
  REPORT(__expf(x)), REPORT(__logf(x)), REPORT(__log2f(x)), REPORT(__powf(x, 1.75f));
  REPORT(__sinf(x)), REPORT(__cosf(x)), REPORT(__fdividef(3.0f, x)), REPORT(__saturatef(x - 1));
}

struct Libraries {
  __device__ void operator()(const ProbeArgs& args) const {
    Thread thread(args);
    switch (args.group) {
      case Group::MathsF32:
        return maths<float>(thread);
      case Group::MathsF64:
        return maths<double>(thread);
      case Group::FastMaths:
        return fast_maths(thread);
      case Group::Print:
        printf("thread %d says %s, %.2f and %llx\n", thread.id, "hello", thread.id + 0.25f,
               static_cast<unsigned long long>(thread.input()));
        return;
      case Group::Assert:
        assert(thread.input() != 0);
        return;
      default:
        __trap();
    }
  }
};
