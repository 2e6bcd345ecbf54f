// The skeleton for elementwise functors over views: any strides, and inputs that repeat.
#pragma once

#include "../block/team.hpp"
#include "../tile/line.hpp"
#include "../tile/map.hpp"
#include "../tile/shared.hpp"
#include "../tile/window.hpp"

namespace tilekit::detail {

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

/// A block for each tile of the output's last two axes.
template <class Functor, int N, class Args, class Out, class... In>
__device__ __forceinline__ void map_tiles(const Args& args, const ViewMut<Out>& output,
                                          const View<In>&... inputs) {
  using Shape = TileShape<TILE_SIDE, TILE_SIDE, TILE_THREADS / (N >= 8 ? 2 : 1), N>;
  // Single elements go to the functor in fours, which lie in different rows.
  constexpr int group = N == 1 ? 4 : 1;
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
  for (int pack = 0; pack < Shape::packs_per_thread; pack += group) {
    const auto gather = [&](const auto& from) {
      if constexpr (group == 1) {
        return from.tile.load(pack, from.transposed);
      } else {
        const auto at = [&](int i) { return from.tile.load(pack + i, from.transposed)[0]; };
        return Pack<decltype(at(0)), 4>{{at(0), at(1), at(2), at(3)}};
      }
    };
    const auto compute = [&](const auto&... from) {
      return apply_to_packs<Functor, Out>(args.functor, gather(from)...);
    };
    to.store(pack, apply(compute, staged));
  }
}

/// The kernels around a functor that implements `BroadcastFn`: by lines, by tiles in packs, and by
/// tiles in single elements, which keeps accesses dense where packs would not be aligned.
template <class Functor, unsigned Form> struct BroadcastKernel {
  template <class Args> __device__ void operator()(const Args& args) const {
    apply([&](const auto&... inputs) { run(args, args.output, inputs...); }, args.inputs);
  }

  template <class Args, class Out, class... In>
  static __device__ __forceinline__ void run(const Args& args, const ViewMut<Out>& output,
                                             const View<In>&... inputs) {
    if constexpr (Form == 0) {
      map_lines<Functor>(args, output, inputs...);
    } else {
      constexpr int N = Form == 1 ? max_pack_bytes / widest<Out, In...>() : 1;
      map_tiles<Functor, N>(args, output, inputs...);
    }
  }
};

}  // namespace tilekit::detail
