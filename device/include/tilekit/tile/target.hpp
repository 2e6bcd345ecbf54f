// What a tile kernel is lowered to, and how its warps share a tile.
#pragma once

#include "../platform/ptx.hpp"
#include "../platform/sm80/mma_f64.hpp"

namespace tilekit {

/// TMA, wgmma and warp specialization.
struct Sm90 {
  using Layout = layouts::MmaSync;
  static constexpr bool is_sm90 = true, has_fast_doubles = false;

  /// This target's value of a policy's setting.
  template <class T> static __host__ __device__ constexpr T pick(T sm90, T, T) { return sm90; }
};

/// Every warp loads and computes: with cp.async, ldmatrix and mma.sync from sm_80 on, and else
/// through registers, with MFMA, WMMA or plain arithmetic.
template <class MatrixLayout> struct PortableOn {
  using Layout = MatrixLayout;
  static constexpr bool is_sm90 = false, has_cp_async = detail::is_same<Layout, layouts::MmaSync>;
  /// Whether floats are multiplied fastest as doubles, on the tensor cores.
  static constexpr bool has_fast_doubles = has_cp_async && detail::has_fast_doubles;

  template <class T> static __host__ __device__ constexpr T pick(T, T sm80, T other) {
    return has_cp_async ? sm80 : other;
  }
};

/// With the matrix instruction of the device that is being compiled for.
using Portable = PortableOn<detail::Float16Layout>;

/// For a wait that lets the `Later` last products of this thread stay in flight.
template <int Later> struct InFlight {};
template <int Later> inline constexpr InFlight<Later> in_flight{};
/// For no wait at all, where an accumulator's `tile` has just made it.
inline constexpr InFlight<-1> awaited{};

namespace detail {

/// A target's own code for copies, products and barriers.
template <class Target> struct Lowering;

}  // namespace detail

/// The warps that compute: the first `Down` × `Across` of a block that is a line.
template <class OnTarget, int Down, int Across = 1> struct Warps {
  using Target = OnTarget;
  static constexpr int down = Down, across = Across, count = Down * Across;
  static constexpr int threads = count * wave_size;
  static_assert(!Target::is_sm90 || (Down % 4 == 0 && Across == 1),
                "wgmma needs one column of whole warpgroups: Warps<Sm90, 4>, 8, 12 or 16");

  /// This thread's warp.
  static __device__ __forceinline__ int index() { return threadIdx.x / wave_size; }
  static __device__ __forceinline__ int row() { return Across == 1 ? index() : index() % Down; }
  static __device__ __forceinline__ int col() { return Across == 1 ? 0 : index() / Down; }

  /// `__syncthreads` for these warps.
  static __device__ __forceinline__ void sync() {
    detail::Lowering<Target>::template sync<Warps>();
  }
};

/// In place of `Warps`, where each warp has a tile of its own. The block's rows are whole warps.
template <class OnTarget> struct EachWarp {
  using Target = OnTarget;
  static constexpr int down = 1, across = 1, count = 1, threads = wave_size;

  static __device__ __forceinline__ int row() { return 0; }
  static __device__ __forceinline__ int col() { return 0; }
};

}  // namespace tilekit
