// Tile kernels that use what the examples do not.
#include <tilekit/pipeline.hpp>

using namespace tilekit;

// Forms 2 and 3 take the layouts of gfx11 and gfx12, which `cpu-checked` emulates.
template <unsigned Form, class Target>
using TargetOf = detail::conditional_t<
    Target::pick(true, Form < 2, true), Target,
    PortableOn<detail::conditional_t<Form == 2, layouts::WmmaGfx11, layouts::WmmaGfx12>>>;

// c = a · b · row_scales + bias + residual, in f32. In an even form `a` is K-major and `b` is not,
// and in an odd one the reverse.
template <class T, unsigned Form, class Given> struct Orders {
  using Target = TargetOf<Form, Given>;
  static constexpr bool is_even = Form % 2 == 0;
  static constexpr int m = Target::pick(is_even ? 128 : 192, 64, 64), n = 64;
  static constexpr int k = Target::pick(128, 64, 32) / sizeof(T);

  struct Policy : BasePolicy {
    static constexpr int m = Orders::m, n = Orders::n, stages = is_even ? 2 : 3;
    static constexpr int cluster = is_even ? 1 : 2, box_rows = 32;
    using Warps = tilekit::Warps<Target, Target::is_sm90 ? (is_even ? 4 : 12) : (is_even ? 2 : 1),
                                 Target::is_sm90 ? 1 : 2>;
  };
  using Warps = typename Policy::Warps;

  struct Stage {
    SharedTile<T, detail::conditional_t<is_even, Extent<m, k>, Extent<k, m>>> a;
    SharedTile<T, detail::conditional_t<is_even, Extent<k, n>, Extent<n, k>>> b;
  };
  using State = Accumulator<m, n, Warps>;

  __device__ int steps(const OrdersArgs<T>& args, Coord) const {
    return ((is_even ? args.a.cols() : args.a.rows()) + k - 1) / k;
  }

  template <class Copy>
  __device__ __forceinline__ void load(Copy& copy, Stage& stage, const OrdersArgs<T>& args,
                                       Coord work, int step) const {
    copy(stage.a, args.a, is_even ? work.at(work.row, step * k) : work.at(step * k, work.row));
    copy(stage.b, args.b, is_even ? work.at(step * k, work.col) : work.at(work.col, step * k),
         Multicast{});
  }

  __device__ __forceinline__ void compute(State& c, const Stage& stage) const {
    if constexpr (is_even) mma(c, stage.a, stage.b);
    if constexpr (!is_even) mma(c, transposed(stage.a), transposed(stage.b));
  }

  __device__ __forceinline__ void finish(State& c, const OrdersArgs<T>& args, Coord work) const {
    const auto scales = tilekit::load<EachRow<m, Warps>>(args.row_scales, work.row);
    const auto bias = tilekit::load<EachColumn<n, Warps>>(args.bias, work.col);
    const auto residual = tilekit::load<typename State::Shape>(args.residual, work);
    store(args.c, c.tile() * scales + bias + residual, work);
  }
};

// With h = a · bᵀ of 64 columns: out = triu(h) · w, the greatest of each row of h, and the sums of
// its columns over each 64 rows. In form 1, h goes through shared memory.
template <class T, unsigned Form, class Given> struct Chain {
  using Target = TargetOf<Form, Given>;
  static constexpr int k = Target::pick(64, 32, 16);
  static constexpr bool is_split = Form == 1 && !Target::is_sm90;

  struct Policy : BasePolicy {
    static constexpr int m = 64, n = 64;
    using Warps = tilekit::Warps<Target, is_split ? 2 : 4, is_split ? 2 : 1>;
  };
  using Warps = typename Policy::Warps;
  using Square = SharedTile<T, Extent<64, 64>>;
  struct Factor {
    SharedTile<T, Extent<64, k>> a, b;
  };

  // The first channel has one stage for many steps. The second has steps that nobody waits for.
  __device__ auto channels(const ChainArgs<T>& args, Coord work) const {
    const auto factors = [&args, work](auto& copy, Factor& stage, int step) {
      copy(stage.a, args.a, work.at(work.row, step * k));
      copy(stage.b, args.b, work.at(0, step * k));
    };
    const auto weights = [&args, work](auto& copy, Square& tile, int step) {
      copy(tile, args.w, work.at(-64 * step, 0));
    };
    return tilekit::channels(channel<Factor, 1>((args.a.cols() + k - 1) / k, factors),
                             channel<Square, 2>(4, weights));
  }

  template <class Factors, class Weights>
  __device__ __forceinline__ void consume(const ChainArgs<T>& args, Coord work, Factors& factors,
                                          Weights& weights) const {
    Accumulator<64, 64, Warps> h, out;
    for (int step = 0; step < factors.steps(); ++step) {
      const Factor& stage = factors.wait();
      if constexpr (is_split) mma(h, stage.a, transposed(stage.b));
      if constexpr (!is_split) mma(h, load<Warps>(stage.a), transposed(stage.b));
      factors.release();
    }
    store(args.row_max, row_max(h.tile()), work);
    store(args.column_sums, column_reduce(h.tile(), Sum{}), work.at(work.row / 64, 0));
    const auto upper = cast<T>(mask(h.tile(), [](int row, int col) { return col >= row; }, 0));
    if constexpr (Form == 1) {
      __shared__ Square shared;
      Warps::sync();
      store(shared, upper);
      Warps::sync();
      matmul(out, shared, weights.wait());
    } else {
      matmul(out, upper, weights.wait());
    }
    store(args.out, out.tile(), work);
  }
};

// out = (a · bᵀ) · w, 128 rows of b and w at a time, by two warpgroups that take turns. `a` stays
// in registers while a second product takes its own from there too.
template <class T, class Target> struct Held {
  struct Policy : BasePolicy {
    static constexpr int m = Target::pick(128, 64, 64), n = 128;
    static constexpr bool ping_pong = true;
    using Warps = tilekit::Warps<Target, m / 16>;
  };
  using Warps = typename Policy::Warps;
  static constexpr int m = Policy::m, n = Target::pick(128, 32, 32);
  using Left = SharedTile<T, Extent<m, 128>>;
  using Right = SharedTile<T, Extent<n, 128>>;

  __device__ __forceinline__ auto channels(const HeldArgs<T>& args, Coord work) const {
    const auto down = [=](const Tiled<T>* from) {
      return channel<Right, 2>((from->rows() + n - 1) / n, [=](auto& copy, Right& tile, int step) {
        copy(tile, *from, work.at(step * n, 0));
      });
    };
    const auto once = [&args, work](auto& copy, Left& tile, int) { copy(tile, args.a, work); };
    return tilekit::channels(channel<Left, 1>(1, once), down(&args.b), down(&args.w));
  }

  template <class A, class B, class W>
  __device__ __forceinline__ void consume(const HeldArgs<T>& args, Coord work, A& a, B& b,
                                          W& w) const {
    Accumulator<m, n, Warps> h;
    Accumulator<m, 128, Warps> out;
    const auto held = load<Warps>(a.wait());
    a.release();
    for (int step = 0; step < min(b.steps(), w.steps()); ++step) {
      in_turn<Policy>([&] { matmul(h, held, transposed(b.wait())); });
      b.release();
      mma(out, cast<T>(h.tile()), w.wait());
      w.release();
    }
    store(args.out, out.tile(), work);
  }
};

// Of the square of the batch's next matrix: a quarter of what is positive, and -0.5 for a negative.
template <class T, class Target> struct LeakyNext {
  struct Policy : BasePolicy {
    static constexpr int m = 64, n = 64;
    using Warps = tilekit::Warps<Target, 4>;
  };
  using Square = SharedTile<T, Extent<64, 64>>;

  __device__ __forceinline__ auto channels(const NextArgs<T>& args, Coord work) const {
    const auto next = [&args, work](auto& copy, Square& tile, int) {
      copy(tile, args.x, Coord{work.outer, work.inner + 1, work.row, work.col});
    };
    return tilekit::channels(channel<Square, 1>(1, next));
  }

  template <class Next>
  __device__ __forceinline__ void consume(const NextArgs<T>& args, Coord work, Next& next) const {
    Accumulator<64, 64, typename Policy::Warps> square;
    const Square& tile = next.wait();
    matmul(square, tile, tile);
    const auto x = square.tile() / 4;
    store(args.out, (x > 0) * x - 0.5f * (x < 0), work);
  }
};

// The lane and the register of each element of a fragment, in each layout.
struct Pictures {
  template <class Layout> static __device__ void draw(uint32_t* cells) {
    using Atom = typename Fragments<16, 16, Warps<PortableOn<Layout>, 1>>::Atom;
    for (int i = 0; i < Layout::lanes * Atom::len; ++i) {
      const Place place = Atom::place(i / Atom::len, i % Atom::len);
      cells[16 * place.row + place.col] = i / Atom::len * 10 + i % Atom::len;
    }
  }

  __device__ void operator()(const SliceMut<uint32_t>& cells) const {
    draw<layouts::MmaSync>(cells.data()), draw<layouts::Mfma>(cells.data() + 256);
    draw<layouts::WmmaGfx11>(cells.data() + 512), draw<layouts::WmmaGfx12>(cells.data() + 768);
  }
};
