// The attention kernel for sm_90a. Its blocks stay, and take task after task: one thread has the
// queries, keys and values copied into a ring, and groups of four warps each take 64 rows.
//
// A group's softmax of one step runs beside its product with the last step's values, and beside
// the other groups' products.
#pragma once

#include "../hopper.hpp"
#include "../hopper/outbox.hpp"
#include "softmax.hpp"

namespace tilekit::detail::attention {

/// Heads of up to `Width` elements. What they lack arrives as zeros.
template <class Args, class T, int Width, int Groups> class HopperBlock {
  /// More groups have fewer registers each, and so take fewer keys in a step.
  static constexpr int rows = 64 * Groups, keys = 192 - 32 * Groups;
  /// An operand lies in slabs with rows of 128 bytes.
  static constexpr int slabs = (Width + 63) / 64;
  static constexpr int stage_bytes = slabs * (rows > keys ? rows : keys) * 128;

  using Problem = decltype(Args::problem);
  using Work = Task<Problem, rows, keys>;
  using Softmax = RunningSoftmax<T, layouts::MmaSync, true>;
  using Outbox = detail::Outbox<T>;

 public:
  __device__ __forceinline__ HopperBlock(const Args& args, char* shared)
      : args_(args), shared_(shared), ring_(outbox_of(4 * Groups), args.stages, 1, 4 * Groups, 1) {}

  /// Fetches in the order of use, in which the keys are a step ahead of the values.
  __device__ __forceinline__ void produce() {
#pragma unroll 1
    for (unsigned turn = 0, layer, tile; find(turn, layer, tile); ++turn) {
      const Work task(args_.problem, layer, tile);
      if (task.steps == 0) continue;
      const int batch = task.head.batch, key_head = task.head.key_head();
      fetch<rows>(args_.q, batch, task.head.index, task.top);
#pragma unroll 1
      for (int step = 0, key = task.first_key; step <= task.steps; ++step, key -= keys) {
        if (step < task.steps) fetch<keys>(args_.k, batch, key_head, key);
        if (step > 0) fetch<keys>(args_.v, batch, key_head, key + keys);
      }
    }
  }

  /// `warp` counts the consumers' warps, each of which has 16 rows.
  __device__ __forceinline__ void consume(int warp) {
    const Problem& problem = args_.problem;
    const hopper::Turns<Groups> turns(warp / 4);
    Outbox outbox(outbox_of(warp));
#pragma unroll 1
    for (unsigned turn = 0, layer, tile; find(turn, layer, tile); ++turn) {
      const Work task(problem, layer, tile);
      const unsigned first_row = task.top + 16 * warp;
      Softmax softmax(first_row, problem.scale, args_.folds_scale);
      float results[Width / 2] = {};
      if (task.steps > 0) attend(task, warp, turns, softmax, results);
      if (softmax.finish(task, results)) send(task, first_row, results, outbox);
    }
    turns.close();
    outbox.close();
  }

 private:
  __device__ __forceinline__ char* outbox_of(int warp) const {
    return shared_ + args_.stages * stage_bytes + warp * 2 * Outbox::box_bytes;
  }

  __device__ __forceinline__ unsigned stage_address() const {
    return hopper::shared_address(shared_) + ring_.stage() * stage_bytes;
  }

  /// This block's `turn`th task. In pairs, a long tile of a causal mask goes with a short one, so
  /// that all blocks get as much work.
  __device__ __forceinline__ bool find(unsigned& turn, unsigned& layer, unsigned& tile) const {
    const unsigned pairs = args_.in_pairs, tiles = args_.tiles, units = (tiles + pairs) >> pairs;
    for (;; ++turn) {
      const unsigned unit = blockIdx.x + (turn >> pairs) * gridDim.x;
      if (unit >= args_.units) return false;
      layer = unit / units;
      const unsigned near = unit - layer * units, far = tiles - 1 - near;
      tile = turn & pairs ? near : far;
      if (!(turn & pairs) || near != far) return true;
    }
  }

  template <int Rows, class Source>
  __device__ __forceinline__ void fetch(const Source& source, int batch, int head, int row) {
    const hopper::Barrier done = ring_.reserve(slabs * Rows * 128);
    hopper::Corner at{batch * source.steps[0], head * source.steps[1], row, 0};
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab, at.col += 64) {
      hopper::load_tile(stage_address() + slab * Rows * 128, source.map, at, done);
    }
    ring_.advance();
  }

  __device__ __forceinline__ void attend(const Work& task, int warp,
                                         const hopper::Turns<Groups>& turns, Softmax& softmax,
                                         float (&results)[Width / 2]) {
    uint32_t queries[Width / 4], weights[keys / 4];
    float scores[keys / 2];
    const unsigned query_stage = take_queries(warp, queries);
    ring_.await();
    const unsigned first_stage = start_scores(queries, scores);
    hopper::await_products(scores);
    ring_.release(query_stage), ring_.release(first_stage);
    softmax.adjust(task, task.first_key, scores);
    softmax.weigh(scores);
    narrow(scores, weights);
    ring_.await();
#pragma unroll 1
    for (int step = 1; step < task.steps; ++step) {
      turns.take();
      const unsigned key_stage = start_scores(queries, scores);
      ring_.await();
      const unsigned value_stage = start_results(weights, results);
      turns.pass();
      hopper::await_earlier_products();
      hopper::pin(scores);
      ring_.release(key_stage);
      softmax.adjust(task, task.first_key - step * keys, scores);
      const bool has_moved = softmax.weigh(scores);
      hopper::pin(scores);
      // This is a loop, above which the assembler cannot move the next wait.
      ring_.await();
      hopper::await_products(results);
      ring_.release(value_stage);
      narrow(scores, weights);
      if (has_moved) softmax.rescale(results);
    }
    const unsigned last_stage = start_results(weights, results);
    hopper::await_products(results);
    ring_.release(last_stage);
  }

  /// In registers they cost the products no reads of shared memory. This and the next two give the
  /// stage that they read, which is free once a product that used it is over.
  __device__ __forceinline__ unsigned take_queries(int warp, uint32_t (&queries)[Width / 4]) {
    const int lane = lane_id();
    const char* const row = shared_ + ring_.stage() * stage_bytes + (16 * warp + lane % 16) * 128;
    ring_.await();
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) {
      const int pack = (i % 4 * 2 + lane / 16) ^ lane % 8;
      const uint4 words = load_matrices(row + i / 4 * rows * 128 + pack * 16);
      queries[4 * i] = words.x, queries[4 * i + 1] = words.y;
      queries[4 * i + 2] = words.z, queries[4 * i + 3] = words.w;
    }
    return leave_stage();
  }

  __device__ __forceinline__ unsigned start_scores(uint32_t (&queries)[Width / 4],
                                                   float (&scores)[keys / 2]) {
    const auto b = hopper::Descriptor::at(stage_address(), true);
    hopper::begin_products();
    hopper::multiply_held<T, true, false>(scores, queries, b);
#pragma unroll
    for (int i = 1; i < Width / 16; ++i) {
      hopper::multiply_held<T, true, true>(scores, queries + 4 * i,
                                           b + (i / 4 * keys * 128 + i % 4 * 32));
    }
    hopper::end_products();
    return leave_stage();
  }

  __device__ __forceinline__ unsigned start_results(uint32_t (&weights)[keys / 4],
                                                    float (&results)[Width / 2]) {
    const auto b = hopper::Descriptor::at(stage_address(), false, keys);
    hopper::pin(results), hopper::pin(weights);
    hopper::begin_products();
#pragma unroll
    for (int i = 0; i < keys / 16; ++i) {
      hopper::wgmma<T, Width, true, false>(results, weights + 4 * i, b + i * 16 * 128, true);
    }
    hopper::end_products();
    return leave_stage();
  }

  __device__ __forceinline__ unsigned leave_stage() {
    const unsigned stage = ring_.stage();
    ring_.advance();
    return stage;
  }

  static __device__ __forceinline__ void narrow(const float (&scores)[keys / 2],
                                                uint32_t (&weights)[keys / 4]) {
#pragma unroll
    for (int i = 0; i < keys / 4; ++i)
      weights[i] = narrow_pair<T>(scores[2 * i], scores[2 * i + 1]);
  }

  __device__ __forceinline__ void send(const Work& task, int row, const float (&results)[Width / 2],
                                       Outbox& outbox) const {
    const Matrix<T> out = task.head.of(args_.problem.out);
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
      Pack<float, 32> values;
#pragma unroll
      for (int i = 0; i < 32; ++i) values[i] = results[(32 * slab + i) % (Width / 2)];
      outbox.send(cast<T>(values), out, args_.out_map,
                  {int(task.head.batch), int(task.head.index), row, 64 * slab}, int(out.cols));
    }
  }

  const Args& args_;
  char* shared_;
  hopper::Ring ring_;
};

template <class T, unsigned Width, unsigned Threads> struct Hopper {
  static constexpr int groups = Threads / 128 - 1;

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    extern __shared__ __align__(1024) char attention_stages[];
    // The shuffle tells the compiler that the value is the same in all lanes.
    const int warp = __shfl_sync(whole_wave, threadIdx.x / wave_size, 0);
    if (threadIdx.x == wave_size) {
      hopper::prefetch(args.q.map), hopper::prefetch(args.k.map), hopper::prefetch(args.v.map);
    }
    HopperBlock<Args, T, Width, groups> block(args, attention_stages);
    if (warp < 4) {
      hopper::shrink_registers<groups == 3 ? 32 : 24>();
      if (threadIdx.x == 0) block.produce();
    } else {
      hopper::grow_registers<groups == 2 ? 240 : groups == 3 ? 160 : 112>();
      block.consume(warp - 4);
    }
  }
};

}  // namespace tilekit::detail::attention
