#include <tilekit/rows.hpp>

/// Scores with a weight and an offset, masked past each row's length; and the place of the
/// greatest.
struct Peak {
  template <class Row> __device__ void operator()(const PeakArgs& args, Row& row) const {
    const int64_t len = row.per_row(args.lens);
    const auto mask = row.by_column([len](int64_t col) { return col < len ? 0 : -INFINITY; });
    const auto scores = row.values() * row.per_column(args.weight) + row.per_element(args.offsets);
    row.save(args.places, row.argmax(scores + mask));
    row.store(scores + mask, row.output(args.wide, scores));
  }
};
