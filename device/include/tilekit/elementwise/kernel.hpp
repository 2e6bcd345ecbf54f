// The skeleton for elementwise functors over views: any strides, and inputs that repeat.
#pragma once

#include "../primitives.hpp"

namespace tilekit::skeletons {

using namespace primitives;

template <class Functor, class = void> inline constexpr bool takes_packs = false;
template <class Functor>
inline constexpr bool takes_packs<Functor, enable_if_t<Functor::takes_packs>> = true;

/// It is no lambda, which clang may leave as a call, with a stack, around a large functor.
template <class Functor, class Options, class... Values>
__device__ __forceinline__ auto call_with(const Options& options, const Values&... values) {
  if constexpr (is_same<Options, Tuple<>>) {
    return Functor{}(values...);
  } else {
    return Functor{}(options, values...);
  }
}

template <class Functor, class Out, int N, class Options, class... In>
__device__ __forceinline__ Pack<Out, N> apply_to_packs(const Options& options,
                                                       const Pack<In, N>&... inputs) {
  if constexpr (takes_packs<Functor>) {
    return cast<Out>(call_with<Functor>(options, inputs...));
  } else {
    const auto call = [&](const In&... values) { return call_with<Functor>(options, values...); };
    return cast<Out>(map(call, inputs...));
  }
}

/// The packs of one input that a thread has in flight, as words, so that no load is waited for.
template <class T, int N> struct TwoPacks {
  Word<sizeof(T) * N> words[2];

  __device__ __forceinline__ TwoPacks(const Line<const T>& line, int64_t first, int step,
                                      bool has_two)
      : words{bit_cast<Word<sizeof(T) * N>>(line.template load<N>(first)), {}} {
    if (has_two) words[1] = bit_cast<Word<sizeof(T) * N>>(line.template load<N>(first + step));
  }

  __device__ __forceinline__ Pack<T, N> next() {
    const auto word = words[0];
    words[0] = words[1];
    return bit_cast<Pack<T, N>>(word);
  }
};

/// A team for each piece of each line of the output, with two packs for a thread. The packs start
/// where the output is aligned.
template <class Functor, class Args, class Out, class... In>
__device__ __forceinline__ void map_lines(const Args& args, const ViewMut<Out>& output,
                                          const View<In>&... inputs) {
  constexpr int N = max_pack_bytes / widest<Out, In...>();
  const int step = blockDim.x * N;
  const size_t task = args.first + team_index();
  if (task >= args.tasks) return;
  const auto [index, piece] = divide(task, args.tasks_across);
  const Line<Out> to = line(output, index);
  const int64_t first = int64_t(piece) * 2 * step + threadIdx.x * N - to.template lead<N>();
  if (first >= to.len) return;
  const int count = first + step < to.len ? 2 : 1;
  [&](TwoPacks<In, N>... packs) {
  // One copy of the functor, which may be large.
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      to.store(first + i * step, apply_to_packs<Functor, Out>(args.functor, packs.next()...));
    }
  }(TwoPacks<In, N>(line(inputs, index), first, step, count == 2)...);
}

/// For the plain CPU: a thread for each stretch of each line, in runs that fill its vectors.
template <class Functor, class Args, class Out, class... In>
__device__ __forceinline__ void map_stretches(const Args& args, const ViewMut<Out>& output,
                                              const View<In>&... inputs) {
  constexpr int N = run_len<Out>;
  const size_t task = args.first + team_index();
  if (task >= args.tasks) return;
  const auto [index, piece] = divide(task, args.tasks_across);
  const Line<Out> to = line(output, index);
  const int64_t first = piece * CPU_STRETCH, end = min(to.len, first + int64_t(CPU_STRETCH));
  [&](const Line<const In>... from) {
    for (int64_t i = first; i < end; i += N) {
      const bool is_whole = i + N <= end;
      const auto read = [&](const auto& it) {
        return is_whole && it.stride == 1 ? load_run<N>(it, i) : it.template load_elements<N>(i);
      };
      const auto results = apply_to_packs<Functor, Out>(args.functor, read(from)...);
      if (is_whole && to.stride == 1) {
        store_run(to.data + i, results);
      } else {
        for (int j = 0; j < N && i + j < end; ++j) to[i + j] = results[j];
      }
    }
  }(line(inputs, index)...);
}

/// An input's part of one tile of the output, which is read in the order that suits the input.
template <class T, class Shape> struct Staged {
  SharedTile<T, Shape>& tile;
  bool transposed;

  __device__ __forceinline__ Staged(char*& room, const Matrix<const T>& from, size_t row,
                                    size_t col)
      : tile(*reinterpret_cast<SharedTile<T, Shape>*>(room)),
        transposed(abs(from.row_stride) < abs(from.col_stride) && from.row_stride != 0) {
    room += sizeof(tile);
    tile.store(
        window<Shape>(transposed ? from.t() : from, transposed ? col : row, transposed ? row : col)
            .load());
  }
};

/// A block for each tile of the output's last two axes, where all operands lie in aligned packs.
template <class Functor, class Args, class Out, class... In>
__device__ __forceinline__ void map_tiles(const Args& args, const ViewMut<Out>& output,
                                          const View<In>&... inputs) {
  constexpr int N = max_pack_bytes / widest<Out, In...>();
  using Shape = TileShape<TILE_SIDE, TILE_SIDE, TILE_THREADS / (N >= 8 ? 2 : 1), N>;
  extern __shared__ __align__(128) uint4 broadcast_tiles[];
  const auto [band, across] = divide(args.first + blockIdx.x, args.tasks_across);
  const auto [batch, down] = divide(band, args.tasks_down);
  const size_t row = down * Shape::rows, col = across * Shape::cols;
  char* room = reinterpret_cast<char*>(broadcast_tiles);
  // Braces fix the order in which the inputs take their room.
  const Tuple<Staged<In, Shape>...> staged{{room, matrix(inputs, batch), row, col}...};
  const auto to = window<Shape>(matrix(output, batch), row, col);
  __syncthreads();
#pragma unroll 1
  for (int pack = 0; pack < Shape::packs_per_thread; ++pack) {
    const auto compute = [&](const auto&... from) {
      return apply_to_packs<Functor, Out>(args.functor, from.tile.load(pack, from.transposed)...);
    };
    to.store(pack, apply(compute, staged));
  }
}

/// An input of `map_patches`: in shared memory, or else read where it lies, as the output is
/// written.
template <class T> struct Source {
  Matrix<const T> matrix;
  bool is_staged;
  Patch<T> patch;
};

/// A block for each tile of any size, of operands that lie anywhere. The packs start where the
/// output is aligned, so each row of a tile is shifted by up to `halo` columns. Short rows that lie
/// back to back are `flat`: one line, through which the packs run on.
template <class Functor, class Args, class Out, class... In>
__device__ __forceinline__ void map_patches(const Args& args, const ViewMut<Out>& output,
                                            const View<In>&... inputs) {
  constexpr int N = max_pack_bytes / widest<Out, In...>();
  extern __shared__ __align__(128) uint4 broadcast_tiles[];
  const auto& plan = args.patches;
  const auto [band, across] = divide(args.first + blockIdx.x, args.tasks_across);
  const auto [batch_index, down] = divide(band, args.tasks_down);
  const size_t batch = batch_index, top = down * plan.rows, col = across * plan.cols;
  const auto matrix_of = [&](const auto& view) {
    auto own = matrix(view, batch);
    own.data = in_each_lane(own.data), own.row_stride = in_each_lane(own.row_stride);
    own.col_stride = in_each_lane(own.col_stride);
    return own;
  };
  const Matrix<Out> to = matrix_of(output);
  const size_t left = col - min(col, size_t(plan.halo));
  const int rows = to.rows_among(top, plan.rows),
            cols = to.t().rows_among(left, col - left + plan.cols);
  const auto line_of = [&](const auto& it, int row) {
    using Own = Line<remove_pointer_t<decltype(it.data)>>;
    return Own{&it(top + row, 0), plan.is_flat ? rows * cols : int64_t(it.cols), it.col_stride};
  };

  int index = 0;
  uint4* room = broadcast_tiles;
  const auto fetch = [&](const auto& view) {
    using T = remove_const_t<remove_pointer_t<decltype(view.data())>>;
    Source<T> source{matrix_of(view), bool(plan.staged >> index & 1), {}};
    if (source.is_staged) source.patch = {room, source.matrix, top, left, rows, cols};
    room += plan.rooms[index++];
    // Later a thread has only one pack in flight.
    const int sectors = (cols * sizeof(T) + 31) / 32;
#pragma unroll 1
    for (int i = threadIdx.x; !source.is_staged && i < rows * sectors; i += blockDim.x) {
      const int row = small_quotient(i, 1.0f / sectors);
      prefetch(&source.matrix(top + row, left + (i - row * sectors) * (32 / sizeof(T))));
    }
    return source;
  };
  // Braces fix the order in which the inputs take their room.
  const Tuple<Source<In>...> sources{fetch(inputs)...};
  await_copies();
  __syncthreads();

  // A run of lanes has neighbouring packs, and the next run those below, which lie in other banks.
  const int bits = plan.run_bits;
  const int lines = plan.is_flat ? 1 : rows;
  const int len = plan.is_flat ? rows * cols + plan.halo : cols + plan.halo - int(col - left);
  const int packs = (((min(len, plan.is_flat ? len : int(plan.cols)) - 1) / N >> bits) + 1) << bits;
  const float inverse = 1.0f / (plan.is_flat ? cols : rows);
#pragma unroll 1
  for (int i = threadIdx.x; i < lines * packs; i += blockDim.x) {
    const int run = plan.is_flat ? i >> bits : small_quotient(i >> bits, inverse);
    const int row = (i >> bits) - run * lines;
    const Line<Out> line = line_of(to, row);
    const int shift = misalignment(line.data, (plan.halo + 1) * sizeof(Out)) / sizeof(Out);
    const int offset = ((run << bits) + (i & ((1 << bits) - 1))) * N - shift;
    const int64_t first = int64_t(col) + offset;
    if (first >= line.len || first + N <= 0) continue;
    const int below = plan.is_flat ? small_quotient(max(offset, 0), inverse) : 0;
    const int place = int(col - left) + offset - below * cols;
    const auto read = [&](const auto& from) {
      if (!from.is_staged) return line_of(from.matrix, row).template load<N>(first);
      return from.patch.template gather<N>(row + below, place, cols, first < 0 ? -first : 0,
                                           min(line.len - first, int64_t(N)));
    };
    const auto compute = [&](const auto&... from) {
      return apply_to_packs<Functor, Out>(args.functor, read(from)...);
    };
    line.store(first, apply(compute, sources));
  }
}

/// A thread for each element of views with four axes, whose offsets fit an `int`. It is for a
/// launch so small that its time is that of its instructions.
template <class Functor, class Args, class Out, class... In>
__device__ __forceinline__ void map_elements(const Args& args, const ViewMut<Out>& output,
                                             const View<In>&... inputs) {
  int place[4] = {int(blockIdx.x * blockDim.x + threadIdx.x)};
  if (place[0] >= int(args.tasks)) return;
#pragma unroll
  for (int axis = 1; axis < 4; ++axis) {
    const auto len = Divisor::of(args.lens[axis - 1]);
    place[axis] = place[0] % len, place[0] = place[0] / len;
  }
  const auto at = [&](const auto& view) {
    int offset = 0;
#pragma unroll
    for (int axis = 0; axis < 4; ++axis) offset += place[axis] * int(view.stride((4 - axis) % 4));
    return view.data() + offset;
  };
  *at(output) = apply_to_packs<Functor, Out>(args.functor, Pack<In, 1>{*at(inputs)}...)[0];
}

/// The kernels around a functor that implements `BroadcastFn`: by lines, tiles, patches and
/// elements.
template <class Functor, unsigned Form> struct BroadcastKernel {
  template <class Args> __device__ void operator()(const Args& args) const {
    apply([&](const auto&... inputs) { run(args, args.output, inputs...); }, args.inputs);
  }

  template <class Args, class Out, class... In>
  static __device__ __forceinline__ void run(const Args& args, const ViewMut<Out>& output,
                                             const View<In>&... inputs) {
    if constexpr (Form == 0 && loads_at_any_address)
      map_stretches<Functor>(args, output, inputs...);
    if constexpr (Form == 0 && !loads_at_any_address) map_lines<Functor>(args, output, inputs...);
    if constexpr (Form == 1) map_tiles<Functor>(args, output, inputs...);
    if constexpr (Form == 2) map_patches<Functor>(args, output, inputs...);
    if constexpr (Form == 3) map_elements<Functor>(args, output, inputs...);
  }
};

}  // namespace tilekit::skeletons
