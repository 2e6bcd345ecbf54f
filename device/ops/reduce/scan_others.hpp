#include <tilekit/tilekit.hpp>

/// One kernel for three operators, as their arithmetic is far cheaper than their memory.
template <class T> struct RunningOther {
  using Value = tilekit::Wide<T>;
  static constexpr bool commutative = true;
  ScanOperator op;

  __device__ Value identity() const {
    if (op == ScanOperator::Product) return 1;
    return op == ScanOperator::Min ? tilekit::highest<Value>() : tilekit::lowest<Value>();
  }

  __device__ Value operator()(Value a, Value b) const {
    const Value least = tilekit::Min{}(a, b), greatest = tilekit::Max{}(a, b);
    const Value product = tilekit::multiply(a, b);
    return op == ScanOperator::Product ? product : op == ScanOperator::Min ? least : greatest;
  }
};
