// The steps of docs/gemm-tutorial.md before the last, which is examples/tile-kernels.
#include <tilekit/pipeline.hpp>

using namespace tilekit;

struct PlainLoop {
  __device__ void operator()(const PlainLoopArgs& args) const {
    const auto a = matrix(args.a), b = matrix(args.b);
    const auto c = matrix(args.c);
    const size_t row = size_t(blockIdx.y) * blockDim.y + threadIdx.y;
    const size_t col = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row >= c.rows || col >= c.cols) return;
    float sum = 0;
    for (size_t k = 0; k < a.cols; ++k) sum += float(a(row, k)) * float(b(col, k));
    c(row, col) = bf16(sum);
  }
};

// Step 5 is step 4 in the other pipeline.
template <unsigned Step, class Target> struct GemmStep {
  struct Policy : BasePolicy {
    static constexpr int m = Step == 2 ? 64 : 128, n = m;
    static constexpr int stages = Step < 4 ? 1 : Target::pick(4, 3, 2);
    using Warps = tilekit::Warps<Target, Target::pick(m / 16, 2, 2), Target::pick(1, 2, 2)>;
  };
  using Warps = typename Policy::Warps;
  static constexpr int m = Policy::m, n = Policy::n;

  struct Operands {
    SharedTile<bf16, Extent<m, 64>> a;
    SharedTile<bf16, Extent<n, 64>> b;
  };

  __device__ auto channels(const GemmStepArgs& args, Coord work) const {
    const int steps = (args.a.cols() + 63) / 64;
    const auto load = [&args, work](auto& copy, Operands& stage, int step) {
      copy(stage.a, args.a, work.at(work.row, step * 64));
      copy(stage.b, args.b, work.at(work.col, step * 64), Multicast{});
    };
    return tilekit::channels(channel<Operands, Policy::stages>(steps, load));
  }

  template <class End>
  __device__ void consume(const GemmStepArgs& args, Coord work, End& operands) const {
    Accumulator<m, n, Warps> c;
    for (int step = 0; step < operands.steps(); ++step) {
      const Operands& stage = operands.wait();
      mma(c, stage.a, transposed(stage.b));
      operands.release();
    }
    store(args.c, c.tile(), work);
  }
};
