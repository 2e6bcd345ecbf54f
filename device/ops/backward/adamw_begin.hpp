#include <tilekit/tilekit.hpp>

/// One thread counts the step, and works out what all elements share.
struct BeginStep {
  __device__ void operator()(const BeginStepArgs& args) const {
    double factor = args.gradient_scale;
    bool skips = false;
    if (args.squares) {
      const double norm = sqrt((*args.squares)[0]) * fabs(factor);
      (*args.norm)[0] = float(norm);
      skips = !isfinite(norm);
      factor *= fmin(1.0, args.max_norm / (norm + 1e-6));
    }
    if (!skips) ++args.step[0];
    const double step = double(args.step[0]);
    const auto unbiased = [=](double log_beta) { return -1 / expm1(step * log_beta); };
    const float rate = args.device_rate ? (*args.device_rate)[0] : args.rate;
    args.factors[0] = {float(factor), rate, float(rate * unbiased(args.log_betas[0])),
                       float(sqrt(unbiased(args.log_betas[1]))), float(skips)};
  }
};
