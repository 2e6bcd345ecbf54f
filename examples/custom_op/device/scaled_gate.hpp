#include <tilekit/activations.hpp>

struct ScaledGate {
  template <class Piece>
  __device__ auto operator()(const ScaledGateOptions& options, const Piece& piece) const {
    const auto element = [](float product, float row_scale, float column_scale, float gate) {
      return product * row_scale * column_scale * tilekit::silu<bf16>(gate);
    };
    return tilekit::map(element, piece.values, piece.per_row(options.row_scales),
                        piece.per_column(options.column_scales), piece.of(options.gate));
  }
};
