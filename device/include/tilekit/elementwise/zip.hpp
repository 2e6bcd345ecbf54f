// The skeleton for elementwise functors with scalars or several outputs. A thread has one pack of a
// line, which starts where the first output is aligned.
#pragma once

#include "packs.hpp"

namespace tilekit::skeletons {

template <size_t... I> struct Indices {};

template <size_t Count, size_t... I> __device__ __forceinline__ auto indices_below() {
  if constexpr (Count == 0) {
    return Indices<I...>{};
  } else {
    return indices_below<Count - 1, Count - 1, I...>();
  }
}

/// What a functor gave for its `I`th output.
template <size_t I, class Result>
__device__ __forceinline__ const Result& output_of(const Result& result) {
  static_assert(I == 0, "a functor with several outputs returns a tilekit::Tuple");
  return result;
}

template <size_t I, class... Results>
__device__ __forceinline__ const auto& output_of(const Tuple<Results...>& results) {
  return get<I>(results);
}

/// The kernel around a functor that implements `ZipFn`. Each view has the line's axis first.
template <class Functor> struct ZipKernel {
  template <class Args> __device__ void operator()(const Args& args) const {
    if (thread_index() < args.tasks) with_indices(args, args.outputs, args.inputs);
  }

  template <class Args, class... Out, class... In>
  static __device__ __forceinline__ void with_indices(
      const Args& args, const Tuple<ViewMut<Out>...>&,
      const Tuple<Tuple<Optional<View<In>>, In>...>&) {
    run<max_pack_bytes / widest<Out..., In...>()>(args, indices_below<sizeof...(Out)>(),
                                                  indices_below<sizeof...(In)>());
  }

  template <int N, class Args, size_t... O, size_t... I>
  static __device__ __forceinline__ void run(const Args& args, Indices<O...>, Indices<I...>) {
    const auto& lead = get<0>(args.outputs);
    auto [index, task] = divide(thread_index(), args.tasks_across);
    // One set of divisions serves all views. An absent one has strides of 0.
    int64_t to[sizeof...(O)] = {}, from[sizeof...(I) + 1] = {};
#pragma unroll 1
    for (int axis = lead.rank() - 1; axis > 0; --axis) {
      const auto split = divide(index, lead.shape(axis));
      const int64_t place = split.remainder;
      ((to[O] += place * get<O>(args.outputs).stride(axis)), ...);
      ((from[I] += place * get<I>(args.inputs)._0->stride(axis)), ...);
      index = split.quotient;
    }
    const int64_t len = lead.shape(0);
    constexpr int packs = loads_at_any_address ? CPU_PACKS : 1;
    int64_t first = int64_t(task) * packs * N - line_at(lead, to[0], len).template lead<N>();
#pragma unroll 1
    for (int i = 0; i < packs && first < len; ++i, first += N) {
      const auto results =
          call(args.functor, Pack<char, N>{}, load<N>(get<I>(args.inputs), from[I], len, first)...);
      (store<O, N>(line_at(get<O>(args.outputs), to[O], len), first, results), ...);
    }
  }

  template <class View>
  static __device__ __forceinline__ auto line_at(const View& view, int64_t offset, int64_t len) {
    return Line<remove_pointer_t<decltype(view.data())>>{view.data() + offset, len, view.stride(0)};
  }

  template <int N, class T>
  static __device__ __forceinline__ Pack<T, N> load(const Tuple<Optional<View<T>>, T>& input,
                                                    int64_t offset, int64_t len, int64_t first) {
    const auto line = line_at(*input._0, offset, len);
    Word<sizeof(T) * N> word;
    if (line.stride == 0) {
      // Else clang would load from one of two addresses, and copy the arguments to the stack.
      using Bits = Word<sizeof(T)>;
      auto bits =
          in_each_lane(conditional_t<sizeof(T) == 8, Bits, uint32_t>(bit_cast<Bits>(input._1)));
      if (input._0) bits = *reinterpret_cast<const Bits*>(line.data);
      word = bit_cast<decltype(word)>(map([&](char) { return Bits(bits); }, Pack<char, N>{}));
    } else {
      word = bit_cast<decltype(word)>(line.template load<N>(first));
    }
    return bit_cast<Pack<T, N>>(word);
  }

  /// What the functor gave for packs, or an array of what it gave for each element.
  template <class Options, int N, class... In>
  static __device__ __forceinline__ auto call(const Options& options, Pack<char, N>,
                                              const Pack<In, N>&... inputs) {
    if constexpr (takes_packs<Functor>) {
      return call_with<Functor>(options, inputs...);
    } else {
      Array<decltype(call_with<Functor>(options, inputs[0]...)), N> results;
#pragma unroll
      for (int i = 0; i < N; ++i) results[i] = call_with<Functor>(options, inputs[i]...);
      return results;
    }
  }

  template <size_t O, int N, class T, class Results>
  static __device__ __forceinline__ void store(const Line<T>& line, int64_t first,
                                               const Results& results) {
    if constexpr (takes_packs<Functor>) {
      line.store(first, cast<T>(output_of<O>(results)));
    } else {
      Pack<decltype(plain(output_of<O>(results[0]))), N> pack;
#pragma unroll
      for (int i = 0; i < N; ++i) pack[i] = output_of<O>(results[i]);
      line.store(first, cast<T>(pack));
    }
  }

  template <class T> static __device__ T plain(T);
};

}  // namespace tilekit::skeletons
