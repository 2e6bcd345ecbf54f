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

}  // namespace detail

/// Sets `output[i]` to `function(Position{i}, inputs[i]...)`. The inputs are as long as the output.
///
/// All threads of a grid that is a line call it. Any such grid is right; the fastest has a thread
/// for each 16 bytes of the widest operand.
template <class Out, class Function, class... In>
__device__ __forceinline__ void map(const SliceMut<Out>& output, const Function& function,
                                    const Slice<In>&... inputs) {
  constexpr int N = max_pack_bytes / detail::widest<Out, In...>();
  constexpr unsigned line = detail::line_bytes / sizeof(Out);
  Out* const out = output.data();
  const size_t count = output.size();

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
