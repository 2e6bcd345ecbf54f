// One function of the elements at each index of some slices, 16 bytes an access.
#pragma once

#include "../core/args.hpp"
#include "../core/grid.hpp"
#include "../core/pack.hpp"

namespace tilekit {

/// The index of the element being computed. An elementwise functor may take it as its last
/// parameter.
struct Position {
  size_t index;
};

namespace detail {

/// Stores are aligned to a cache line, so that no two warps write parts of one sector.
inline constexpr unsigned line_bytes = 128;

template <class... T> __device__ constexpr size_t widest() {
  size_t bytes = 0;
  ((bytes = sizeof(T) > bytes ? sizeof(T) : bytes), ...);
  return bytes;
}

template <int N, class Out, class Function, class... In>
__device__ __forceinline__ void map_pack(Out* output, size_t first, const Function& function,
                                         const Pack<In, N>... inputs) {
  Pack<Out, N> results;
#pragma unroll
  for (int i = 0; i < N; ++i) results[i] = Out(function(Position{first + i}, inputs[i]...));
  store_pack(output + first, results);
}

/// The same at any address, for the plain CPU.
template <int N, class Out, class Function, class... In>
__device__ __forceinline__ void map_run(Out* output, size_t first, const Function& function,
                                        const Array<In, size_t(N)>... inputs) {
  Array<Out, N> results;
#pragma unroll
  for (int i = 0; i < N; ++i) results[i] = Out(function(Position{first + i}, inputs[i]...));
  *reinterpret_cast<Array<Out, N>*>(output + first) = results;
}

}  // namespace detail

/// Sets `output[i]` to `function(Position{i}, inputs[i]...)`. The inputs are as long as the output.
///
/// All threads of a grid that is a line call it. Any such grid is right; the fastest has a thread
/// for each 16 bytes of the widest operand; on the plain CPU, blocks of one thread with much more.
template <class Out, class Function, class... In>
__device__ __forceinline__ void map(const SliceMut<Out>& output, const Function& function,
                                    const Slice<In>&... inputs) {
  constexpr int N = max_pack_bytes / detail::widest<Out, In...>();
  constexpr unsigned line = detail::line_bytes / sizeof(Out);
  Out* const out = output.data();
  const size_t count = output.size();

  if (detail::loads_at_any_address && blockDim.x == 1) {
    // A CPU's thread is fastest with one long run.
    const size_t share = (count / gridDim.x / line + 1) * line,
                 end = min(count, (blockIdx.x + 1) * share);
    size_t i = blockIdx.x * share;
    for (; i + N <= end; i += N) {
      detail::map_run<N>(out, i, function,
                         *reinterpret_cast<const Array<In, N>*>(inputs.data() + i)...);
    }
    for (; i < end; ++i) out[i] = Out(function(Position{i}, inputs[i]...));
    return;
  }

  // The packs start where the output is aligned. An input that is not aligned there is read in
  // aligned words and shifted, which needs a pack's margin at both ends.
  unsigned head = (line - misalignment(out, detail::line_bytes) / sizeof(Out)) % line;
  const bool shifted = (0u | ... | misalignment(inputs.data() + head, N * sizeof(In))) != 0;
  const unsigned margin = shifted ? N : 0;
  if (head < margin) head += line;
  const size_t packs = count > head + margin ? (count - head - margin) / N : 0;

  for (const size_t pack : grid_stride(packs)) {
    const size_t first = head + pack * N;
    if (shifted) {
      detail::map_pack<N>(out, first, function, load_pack_unaligned<N>(inputs.data() + first)...);
    } else {
      detail::map_pack<N>(out, first, function, load_pack<N>(inputs.data() + first)...);
    }
  }
  for (const size_t edge : grid_stride(count - packs * N)) {
    const size_t i = edge < head ? edge : edge + packs * N;
    out[i] = Out(function(Position{i}, inputs[i]...));
  }
}

}  // namespace tilekit
