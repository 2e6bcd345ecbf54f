#include <tilekit/tilekit.hpp>

// Writes one word for each leaf of a value: an integer's value, or a float's bits.
class Words {
 public:
  __device__ explicit Words(tilekit::SliceMut<uint64_t> out) : out_(out) {}

  template <class... T> __device__ void operator()(const T&... values) { (put(values), ...); }

 private:
  template <class Integer> __device__ void put(const Integer& value) {
    if (count_ < out_.size()) out_[count_++] = uint64_t(value);
  }
  __device__ void put(f16 value) { put(value.bits); }
  __device__ void put(bf16 value) { put(value.bits); }
  __device__ void put(float value) { put(__float_as_uint(value)); }
  __device__ void put(double value) { put(__double_as_longlong(value)); }
  __device__ void put(const Pair& pair) { (*this)(pair._0, pair._1); }
  __device__ void put(const Particle& it) { (*this)(it.position, it.charge, it.mass); }

  template <class T, size_t N> __device__ void put(const tilekit::Array<T, N>& array) {
    for (const T& element : array) put(element);
  }
  template <class... T> __device__ void put(const tilekit::Tuple<T...>& tuple) {
    tilekit::detail::apply([this](const T&... members) { (*this)(members...); }, tuple);
  }
  // An absent value is written too, as it is promised to be zeros.
  template <class T> __device__ void put(const tilekit::Optional<T>& option) {
    (*this)(option.has_value(), option.value());
  }
  template <class T> __device__ void put(const tilekit::Slice<T>& slice) {
    put(slice.size());
    for (const T& element : slice) put(element);
  }
  // Only the elements of the first two axes.
  template <class T> __device__ void put(const tilekit::View<T>& view) {
    (*this)(view.rank(), view.size());
    for (int axis = 0; axis < view.rank(); ++axis) (*this)(view.shape(axis), view.stride(axis));
    if (view.empty()) return;
    for (size_t row = 0; row < view.shape(0); ++row) {
      for (size_t column = 0; column < view.shape(1); ++column) put(view(row, column));
    }
  }

  tilekit::SliceMut<uint64_t> out_;
  size_t count_ = 0;
};

static_assert(int(Side::Left) == -2 && int(Side::Right) == 0, "variants have Rust's values");
static_assert(alignof(Descriptor) == 64 && sizeof(Narrow) == 1, "`repr` carries over");

struct Echo {
  __device__ void operator()(const EchoArgs& args) const {
    Words words(args.out);
    if (const auto& it = args.padded) {
      words(it->first, it->pair, it->half, it->bytes, it->second, it->third);
    }
    if (const auto& it = args.numbers) {
      words(it->signed_integers, it->unsigned_integers, it->floats, it->flags);
    }
    if (const auto& it = args.compounds) {
      words(it->choices, it->grid, it->descriptor.words, it->limit, it->pair, it->bias, it->rows,
            it->type);
    }
    if (const auto& it = args.views) {
      words(it->matrix, it->mask, it->particles);
      const auto& numbered = it->numbered.value();
      if (!numbered.empty()) {
        for (size_t i = 0; i < numbered.shape(0); ++i) numbered(i) = uint16_t(i);
      }
    }
  }
};

struct Largest {
  __device__ void operator()(const LargestArgs& args) const {
    for (Particle& particle : args.particles) {
      for (size_t axis = 0; axis < 3; ++axis) {
        particle.position[axis] += args.steps[args.steps.size() - 3 + axis];
      }
      particle.charge = -particle.charge;
    }
  }
};
