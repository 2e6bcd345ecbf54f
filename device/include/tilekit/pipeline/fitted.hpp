// The pipeline of sm_90a for a kernel that names its operands. The policy is a capacity: the tile,
// the stages, the cluster and the operands' orders are the launch's, so one kernel fits any
// problem.
#pragma once

#include "../tile/sm90/gathering.hpp"
#include "../tile/sm90/shifting.hpp"
#include "kernel.hpp"
#include "ring.hpp"
#include "roles.hpp"

namespace tilekit::detail::sm90 {

template <class Kernel> struct Fitted {
  using Policy = typename Kernel::Policy;
  using Warps = typename Policy::Warps;
  static constexpr int threads = Warps::threads + 128, min_blocks = 1;

  template <class Args> static __host__ __device__ constexpr Exports exports() {
    if (!is_built<Args>) return {};
    Exports all = Exports::of<Policy>(hopper::Ring::max_stages);
    all.threads = threads, all.shared_bytes = Staging<Warps>::bytes(0);
    all.cluster = Policy::cluster, all.blocks_per_multiprocessor = 1, all.is_persistent = true;
    all.box_bytes = box_bytes, all.load_box_rows = Policy::box_rows;
    all.store_box_rows = store_box_rows, all.fitted_products = Given<Args>::products;
    all.shifting_stages = Policy::shifts ? lag + 2 : 0;
    all.n_step = Policy::n_step, all.gathers = Given<Args>::gathers;
    all.has_groups = has_groups<Kernel>;
    return all;
  }

  template <class Args> __device__ __forceinline__ void operator()(const Args& args) const {
    if constexpr (is_built<Args>) {
      static_assert(k * sizeof(Element<Args>) == box_bytes, "with `operands`, k is 128 bytes");
      constexpr int count = 1 + Given<Args>::products;
      constexpr bool gathers = Given<Args>::gathers;
      static_assert(!Policy::shifts || (count == 2 && Warps::count <= 8 && !gathers),
                    "`shifts` is for one B, up to 8 warps, and rows that are not gathered");
      static_assert(!gathers || Warps::count <= 8, "gathered rows are for up to 8 warps");
      // Promotion holds a product beside the sums.
      constexpr int spared = is_byte_factor<Element<Args>> ? 8 : 0;
      constexpr int extra = Policy::shifts ? 24 : gathers ? 16 : -spared;
      const auto& fit = args.fit;
      // Each operand has a warp that loads it, and a second if it is shifted or gathered.
      const int warp = uniform(Warps::index()), index = warp - Warps::count;
      const unsigned shifted = Policy::shifts ? fit.shifted : 0;
      const bool shifts = shifted >> (index & 1) & 1;
      const bool loads = index >= int(gathers) && index < count && lane_id() == 0 && !shifts;
      const auto& from = operand(Kernel{}.operands(args.functor), index);
      if (loads) hopper::prefetch(from.map());
      hopper::Ring ring(memory() + barriers_offset, fit.stages, count + gathers + __popc(shifted),
                        (fit.m + 63) / 64 * 4, 1 << (fit.down_bits + fit.across_bits));
      if (likely(index >= 0)) {
        become_producer<Warps, extra>();
        if (likely(loads)) produce(args, from, index, ring);
        if constexpr (Policy::shifts) {
          if (shifts) produce_shifted(args, index, ring);
        }
        if constexpr (gathers) {
          if (index % 3 == 0) produce_gathered(args, index / 3 * 32 + lane_id(), ring);
        }
      } else {
        become_consumer<Warps, extra>(fit.boxes);
        consume(args, warp / 4, ring);
        Staging<Warps>::close();
      }
    }
  }

 private:
  template <class Args> using Given = OperandsOf<Kernel, decltype(Args::functor)>;
  template <class Args> using Element = typename Given<Args>::Element;
  template <class Args>
  static constexpr bool is_built =
      Policy::is_built && (is_float16<Element<Args>> || is_byte_factor<Element<Args>> ||
                           (Policy::tf32 && is_same<Element<Args>, float>));

  static constexpr int m = Policy::m, n = Policy::n, k = Policy::k;
  /// A stage is shifted so many steps after its copies have started. Two more stages are needed, as
  /// the consumers hold one while they wait for the next.
  static constexpr int lag = 2;
  static constexpr int barriers_offset = Staging<Warps>::header_bytes / 2,
                       panel_bytes = k * box_bytes;
  static_assert(hopper::Ring::barrier_bytes <= barriers_offset);
  static_assert(m == 16 * Warps::count && n % 64 == 0,
                "a kernel with `operands` has 16 rows a warp, and n in multiples of 64");

  static __device__ __forceinline__ char* memory() {
    extern __shared__ __align__(1024) char tilekit_pipeline_memory[];
    return tilekit_pipeline_memory;
  }

  /// Where the `index`th operand starts in a stage, and one past the last where the stage ends.
  template <class Fit>
  static __device__ __forceinline__ unsigned offset(const Fit& fit, int index) {
    return index == 0 ? 0 : (fit.m + (index - 1) * fit.n) * box_bytes;
  }

  template <class T, int Products, bool Gathers>
  static __device__ __forceinline__ const Tiled<T>& operand(Operands<T, Products, Gathers> all,
                                                            int index) {
    const Tiled<T>* found = all.a;
#pragma unroll
    for (int i = 0; i < Products; ++i) found = index == i + 1 ? all.b[i] : found;
    return *found;
  }

  template <class Args, class Visit>
  static __device__ __forceinline__ void each_tile(const Args& args, const Visit& visit) {
    const Cut cut{args.fit.m, args.fit.n, args.fit.down_bits, args.fit.across_bits};
    detail::each_tile<Kernel>(args, cut, visit);
  }

  /// Two blocks that share an operand each fetch half of it for both.
  template <class Args, class T>
  static __device__ __forceinline__ void produce(const Args& args, const Tiled<T>& from, int index,
                                                 hopper::Ring& ring) {
    const auto& fit = args.fit;
    const bool is_a = index == 0, is_k_major = is_a ? fit.a_is_k_major : fit.b_is_k_major;
    const bool is_shared = is_a ? fit.across_bits : fit.down_bits;
    const int len = is_a ? fit.m : fit.n, panels = is_k_major ? 1 : len / 64;
    const int skipped = is_shared && blockIdx.x % 2 ? (is_k_major ? len : k) / 2 : 0;
    const int row_step = is_k_major ? 0 : k;
    const unsigned stage_bytes = offset(fit, 1 + Given<Args>::products);
    const unsigned first = hopper::shared_address(memory()) + Staging<Warps>::bytes(fit.boxes) +
                           offset(fit, index) + skipped * box_bytes;
    each_tile(args, [&](Work work) __attribute__((always_inline)) {
      const auto given = Kernel{}.operands(args.functor);
      const auto steps = steps_of<Kernel>(given, work);
      // Through `from`, these arguments would be loaded as memory is.
      Coord matrix = given.a->in_map(work);
#pragma unroll
      for (int i = 0; i < given.products; ++i) {
        if (index == i + 1) matrix = given.b[i]->in_map(work.at(work.col, 0));
      }
      Coord at = is_k_major ? matrix.at(matrix.row + skipped, steps.first * k)
                            : matrix.at(steps.first * k + skipped, matrix.row);
#pragma unroll 1
      for (int step = 0; step < steps.count; ++step, ring.advance()) {
        const unsigned to = first + ring.stage() * stage_bytes;
        const hopper::Barrier full = ring.reserve(len * box_bytes);
        const auto load = [&](int panel) {
          const hopper::Corner own = corner(at.at(at.row, at.col + panel * 64));
          if (!is_shared) return hopper::load_tile(to + panel * panel_bytes, from.map(), own, full);
          hopper::load_tile(to + panel * panel_bytes, from.map(), own, full, 0b11);
        };
        load(0);
#pragma unroll 1
        for (int panel = 1; panel < panels; ++panel) load(panel);
        at.row += row_step, at.col += k - row_step;
      }
    });
    ring.drain();
  }

  template <class Args>
  static __device__ __forceinline__ void produce_shifted(const Args& args, int warp,
                                                         hopper::Ring& ring) {
    const auto& fit = args.fit;
    const bool is_a = warp % 2 == 0, is_k_major = is_a ? fit.a_is_k_major : fit.b_is_k_major;
    const int len = is_a ? fit.m : fit.n;
    // There are no registers to keep what follows from it.
    const auto own = [&] { return ShiftingThread(unhoisted(warp / 2 * 32 + lane_id())); };
    uint4* const stages = reinterpret_cast<uint4*>(memory() + Staging<Warps>::bytes(fit.boxes));
    const unsigned stage_words = (fit.m + fit.n) * line_words;
    uint4* const lines = stages + (is_a ? 0 : fit.m * line_words);
    // They follow the stages, those of A first.
    uint4* const ninths =
        stages + fit.stages * (stage_words + (!is_a && fit.shifted & 1 ? fit.m : 0));
    // Each stage that is on its way has four bits, above which is a 1.
    unsigned shifts = 1;
    const auto finish = [&](int later) {
      const unsigned stage = ring.stage(later + 1);
      __syncwarp();
      own().shift(lines + stage * stage_words, ninths + stage * len, len, shifts >> 4 * later & 15);
      ring.commit(later + 1);
      shifts = shifts & ((1 << 4 * later) - 1) | 1 << 4 * later;
    };
    each_tile(args, [&](Work work) __attribute__((always_inline)) {
      const auto given = Kernel{}.operands(args.functor);
      const auto steps = steps_of<Kernel>(given, work);
      auto matrix = is_a ? given.a->matrix(work) : given.b[0]->matrix(work);
      // One past the batch's end must have no rows either way round.
      if (matrix.rows == 0) matrix.cols = 0;
      if (!is_k_major) matrix = matrix.t();
      const ShiftingThread thread = own();
      const int first = is_a ? work.row : work.col, depth = steps.first * k;
      ShiftedSource source(matrix, is_k_major ? work.at(first, depth) : work.at(depth, first),
                           thread);
      const int height = is_k_major ? len : k;
#pragma unroll 1
      for (int step = 0; step < steps.count; ++step) {
        ring.await_free();
        ShiftedSource panel = source;
#pragma unroll 1
        for (int line = 0; line < len; line += height, panel.move_across()) {
          panel.fetch(thread, lines + ring.stage() * stage_words + line * line_words,
                      ninths + ring.stage() * len + line, height);
        }
        is_k_major ? source.move_across() : source.move_down(k);
        end_copy_group();
        ring.advance();
        shifts = shifts << 4 | source.shift;
        if (shifts >> 4 * (lag + 1) == 0) continue;
        await_copy_groups<lag>();
        finish(lag);
      }
    });
    await_copies();
#pragma unroll 1
    while (shifts > 1) finish((31 - __clz(shifts)) / 4 - 1);
  }

  /// A stage is handed over once the next one's copies have started.
  template <class Args>
  static __device__ __forceinline__ void produce_gathered(const Args& args, int thread,
                                                          hopper::Ring& ring) {
    const auto& fit = args.fit;
    uint4* const stages = reinterpret_cast<uint4*>(memory() + Staging<Warps>::bytes(fit.boxes));
    const unsigned stage_words = offset(fit, 1 + Given<Args>::products) / sizeof(uint4);
    each_tile(args, [&](Work work) __attribute__((always_inline)) {
      const auto given = Kernel{}.operands(args.functor);
      const auto steps = steps_of<Kernel>(given, work);
      const GatheredRows<Element<Args>, m> rows({*given.a, given.indices}, work.row,
                                                work.group_rows, thread);
#pragma unroll 1
      for (int step = 0; step < steps.count; ++step) {
        ring.await_free();
        rows.fetch(stages + ring.stage() * stage_words, fit.m, (steps.first + step) * k);
        end_copy_group();
        ring.advance();
        await_copy_groups<1>();
        if (step > 0) ring.commit(2);
      }
      await_copies();
      if (steps.count > 0) ring.commit(1);
    });
  }

  template <class Args>
  static __device__ __forceinline__ void consume(const Args& args, int group, hopper::Ring& ring) {
    const auto& fit = args.fit;
    each_tile(args, [&](Work corner) __attribute__((always_inline)) {
      const FittedWork work{corner, has_groups<Kernel> ? corner.group_rows : int(fit.m),
                            int(fit.n)};
      Loop<Args> mainloop{args, ring, group,
                          steps_of<Kernel>(Kernel{}.operands(args.functor), corner)};
      consume_tile<Kernel>(0, args.functor, work, mainloop);
    });
  }

  /// One tile's mainloop.
  template <class Args> struct Loop {
    const Args& args;
    hopper::Ring& ring;
    int group;
    Share<int> steps;

    /// A warpgroup past the launch's rows takes no stage. One past its group's works on: blocks
    /// whose tiles take unequal times drift apart, and no longer find each other's operands in the
    /// cache.
    template <class Compute, int Later = 1>
    __device__ __forceinline__ void operator()(const Compute& compute, InFlight<Later> = {}) {
      constexpr int fine = Policy::n_step;
      const auto& fit = args.fit;
      if (64 * group >= int(fit.m) || steps.count <= 0) return;
      if constexpr (!is_float16<Element<Args>>) {
        with_width<1, n / fine, fine, true, true, Later>(compute);
      } else if (fit.a_is_k_major && fit.b_is_k_major) {
        with_width<1, n / fine, fine, true, true, Later>(compute);
      } else if (Given<Args>::gathers || fit.a_is_k_major) {
        with_width<1, n / 64, 64, true, false, Later>(compute);
      } else if (fit.b_is_k_major) {
        with_width<1, n / 64, 64, false, true, Later>(compute);
      } else {
        with_width<1, n / 64, 64, false, false, Later>(compute);
      }
    }

   private:
    /// An instruction's width is part of its name, so each has a loop, which this finds by halving.
    template <int Low, int High, int Unit, bool AIsKMajor, bool BIsKMajor, int Later, class Compute>
    __device__ __forceinline__ void with_width(const Compute& compute) {
      constexpr int middle = (Low + High) / 2;
      if constexpr (Low == High) {
        run<Low * Unit, AIsKMajor, BIsKMajor, Later>(compute);
      } else if (args.fit.n <= middle * Unit) {
        with_width<Low, middle, Unit, AIsKMajor, BIsKMajor, Later>(compute);
      } else {
        with_width<middle + 1, High, Unit, AIsKMajor, BIsKMajor, Later>(compute);
      }
    }

    template <int Width, bool AIsKMajor, bool BIsKMajor, int Later, class Compute>
    __device__ __forceinline__ void run(const Compute& compute) {
      static_assert(Later == 1 || Later == -1, "a mainloop takes `awaited`, or nothing");
      using A = Capacity<Element<Args>, m, k, AIsKMajor>;
      using B = Capacity<Element<Args>, n, k, BIsKMajor>;
      constexpr int products = Given<Args>::products;
      const auto& fit = args.fit;
      const unsigned stage_bytes = offset(fit, 1 + products);
      const char* const stages = memory() + Staging<Warps>::bytes(fit.boxes);
      unsigned previous = 0;
      int step = 0;
#pragma unroll 1
      do {
        const char* const stage = stages + ring.stage() * stage_bytes;
        const typename A::template Operand<m> a{*reinterpret_cast<const A*>(stage), int(fit.m),
                                                group};
        const auto b = [&](int i) -> typename B::template Operand<Width> {
          return {*reinterpret_cast<const B*>(stage + offset(fit, 1 + i))};
        };
        ring.await();
        compute_step<products>(compute, steps.first + step, a, b);
        if constexpr (Later == 1) {
          // One product stays in flight, so the tensor cores never wait for this thread.
          hopper::await_product_groups<1>();
          ring.release(previous, step > 0);
          previous = ring.stage();
        } else {
          ring.release(ring.stage());
        }
        ring.advance();
      } while (++step < steps.count);
      if constexpr (Later == 1) hopper::await_product_groups<0>(), ring.release(previous);
    }
  };
};

}  // namespace tilekit::detail::sm90
