// A thread finishes a row's loss, and the gradient of its target.
#include "cross_entropy.hpp"

template <class T, class Value> struct FinishLosses {
  __device__ void operator()(const FinishLossesArgs<T, Value>& args) const {
    const size_t row = tilekit::thread_index();
    if (row >= args.classes.size()) return;
    const auto& settings = args.settings;
    const int64_t target = args.classes[row];
    Value loss = 0;
    if (target >= 0) {
      const Value weight = args.target_weights[row];
      const cross_entropy::Terms<Value> terms(settings, weight);
      const Value log_total = log1p(args.rests[row]);
      const Value surprise = args.peaks[row] - args.target_logits[row] + log_total;
      loss = terms.of_target == 0 ? 0 : terms.of_target * surprise;
      if (settings.smoothing != 0)
        loss += terms.of_each * args.spreads[row] + terms.of_all * log_total;
      if (args.gradient) {
        const Value smooth = terms.of_all * exp(-surprise) - terms.of_each * weight;
        (*args.gradient)(row, target) =
            T((terms.of_target * expm1(-surprise) + smooth) * terms.scale);
      }
    }
    if (args.losses) (*args.losses)[row] = loss;
    args.shares[row] = settings.divisor ? loss / (*settings.divisor)[0] : loss;
  }
};
