// A thread looks up a row's target, with its weight and its logit.
#include "cross_entropy.hpp"

template <class T, class Value> struct FindTargets {
  __device__ void operator()(const FindTargetsArgs<T, Value>& args) const {
    const size_t row = tilekit::thread_index();
    if (row >= args.classes.size()) return;
    const int64_t target = args.targets[row];
    const bool is_ignored = target == args.ignored;
    const bool counts = !is_ignored && uint64_t(target) < args.logits.shape(1);
    if (!counts && !is_ignored) atomicAdd(&args.bad_count[0], int64_t(1));
    args.classes[row] = counts ? target : -1;
    args.target_weights[row] = counts ? cross_entropy::weight_of(args.weights, target) : 0;
    args.target_logits[row] = counts ? Value(args.logits(row, target)) : 0;
  }
};
