#include "adamw.hpp"

template <class G, class R> struct UpdateWeights {
  __device__ void operator()(const UpdateWeightsArgs<G, R>& args) const {
    using namespace tilekit;
    using Values = Pack<float, adamw::len>;
    const adamw::Stretch stretch(args.stretches);
    const auto& tensor = *args.tensors[stretch.tensor];
    const auto factors = args.factors[0];
    const float of_gradient = factors[0], rate = factors[1], step_size = factors[2];
    const float of_root = factors[3], kept = 1 - rate * tensor.weight_decay;
    if (factors[4] != 0) return;
#pragma unroll 1
    for (unsigned turn = 0; turn < args.stretches.packs_each; ++turn) {
      const int64_t at = stretch.first + turn * blockDim.x * adamw::len;
      if (at >= int64_t(tensor.weights.size())) return;
      Values weights = adamw::read(tensor.weights, at), first = adamw::read(tensor.first, at),
             second = adamw::read(tensor.second, at);
      const Values gradients = cast<float>(adamw::read(tensor.gradient, at));
#pragma unroll
      for (int i = 0; i < adamw::len; ++i) {
        const float gradient = gradients[i] * of_gradient;
        first[i] += (gradient - first[i]) * args.complements[0];
        second[i] = second[i] * args.second_beta + gradient * args.complements[1] * gradient;
        const float root = sqrtf(second[i]) * of_root + args.epsilon;
        weights[i] = weights[i] * kept - step_size * (first[i] / root);
      }
      adamw::write(tensor.weights, at, weights);
      adamw::write(tensor.first, at, first), adamw::write(tensor.second, at, second);
      if (tensor.rounded) adamw::write(*tensor.rounded, at, weights);
    }
  }
};
