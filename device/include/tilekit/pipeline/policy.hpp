// Policies: a kernel's shape on each target, as data.
#pragma once

#include "../scheduler/orders.hpp"
#include "../tile/target.hpp"

namespace tilekit {

/// The settings that a policy may leave out. It adds `m` and `n`, a block's tile of the output, and
/// `Warps`; for a kernel with one `Stage`, also `stages`.
struct BasePolicy {
  using Scheduler = SwizzledOrder<8>;
  /// Blocks that must fit one multiprocessor, which limits their registers. sm_90 has one.
  static constexpr int min_blocks = 1;
  /// The length of a step, which the pipeline only reports to Rust.
  static constexpr int k = 0;
  /// Whether `portable` may take 163 KiB from sm_80 on, which only some of those cards have.
  static constexpr bool large_stages = false;
  /// Whether the pipeline has code. Leave it out for parameters that are never launched.
  static constexpr bool is_built = true;
  /// Whether it copies `scattered` rows. On sm_90 a whole warp then fills each channel.
  static constexpr bool scatters = false;
  /// Without cp.async, whether the next step waits in registers during this one's products.
  static constexpr bool holds_next = true;

  // The rest is for sm_90 alone.

  /// Blocks with tiles below each other that share their `Multicast` copies.
  static constexpr int cluster = 1;
  /// The rows that TMA fetches at a time. It divides the rows of each tile that is copied.
  static constexpr int box_rows = 64;
  /// Whether `in_turn` orders the warpgroups.
  static constexpr bool ping_pong = false;
  /// Whether `operands` of floats may be multiplied as TF32. Else only `portable` takes them.
  static constexpr bool tf32 = false;
  /// Whether two `operands` may be read where TMA cannot take their rows. It is for up to 8 warps,
  /// and takes 24 of their threads' 232 registers.
  static constexpr bool shifts = false;
  /// With K-major `operands`, the launch chooses among the multiples of this up to `n`. Each has a
  /// mainloop.
  static constexpr int n_step = 16;
};

/// For `Products` products of 16-bit matrices in one loop, in steps of `k`.
template <class Target, int Products = 1> struct GemmPolicy : BasePolicy {
  static constexpr int m = 128, n = Target::pick(256, 128, 128) / Products;
  static constexpr int k = Target::pick(64, 64, 32), stages = Target::pick(4, 3, 2);
  static constexpr int cluster = 2, min_blocks = Target::pick(1, 2, 1);
  /// A lane of a wave of 32 has no room for 128 sums beside AMD's operands.
  using Warps =
      tilekit::Warps<Target, Target::pick(8, 2, wave_size == 32 ? 4 : 2), Target::pick(1, 2, 2)>;
};

/// For causal attention with heads of up to `Width`, which is 64 or 128, in steps of `k` keys.
template <class Target, int Width> struct AttentionPolicy : BasePolicy {
  static constexpr int m = Target::pick(128, 128, 64), n = Width,
                       k = Target::pick(128, Width > 64 ? 32 : 64, 32);
  static constexpr int stages = 2, box_rows = 128, min_blocks = Target::pick(1, 2, 1);
  using Warps = tilekit::Warps<Target, Target::pick(8, 4, 4)>;
  using Scheduler = PairedOrder;
};

/// Ping-pong: runs `start_products` in this warpgroup's turn, so that the others' arithmetic fills
/// the tensor cores' time. All warps call it equally often.
template <class Policy, class Start>
__device__ __forceinline__ void in_turn(const Start& start_products) {
  using Warps = typename Policy::Warps;
  using Lowering = detail::Lowering<typename Warps::Target>;
  constexpr bool takes_turns = Policy::ping_pong && Warps::count > 4;
  if constexpr (takes_turns) Lowering::template take_turn<Warps>();
  start_products();
  if constexpr (takes_turns) Lowering::template pass_turn<Warps>();
}

}  // namespace tilekit
