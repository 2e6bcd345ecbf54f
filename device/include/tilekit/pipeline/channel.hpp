// Channels, as a kernel describes them: what to load. The pipeline says who loads it, and when.
#pragma once

#include "../core/args.hpp"

namespace tilekit {

/// `Stages` of the type `StageType`, which is a shared tile or a struct of them.
template <class StageType, int Stages, class Load> struct Channel {
  using Stage = StageType;
  static constexpr int stages = Stages, bytes = Stages * sizeof(Stage);
  static_assert(Stages > 0, "a channel needs a stage");

  int steps;
  Load load;
};

/// A channel through which a tile of the output gets `steps` stages. `load(copy, stage, step)` does
/// nothing but call `copy(shared_tile, operand, coordinates)`. It may run early, and more than
/// once.
template <class Stage, int Stages, class Load>
__device__ __forceinline__ Channel<Stage, Stages, Load> channel(int steps, const Load& load) {
  return {max(steps, 0), load};
}

/// What a kernel's `channels` returns.
template <class... Each> __device__ __forceinline__ Tuple<Each...> channels(const Each&... each) {
  static_assert(sizeof...(Each) >= 1 && sizeof...(Each) <= 4,
                "a kernel has 1 to 4 channels; operands that move together can share a stage");
  return {each...};
}

namespace detail {

/// The channels' stages, one channel after another.
template <class Channels> struct Arrangement;

template <class... Each> struct Arrangement<Tuple<Each...>> {
  static constexpr int count = sizeof...(Each);

  /// Of the channels before this one.
  static __host__ __device__ constexpr int bytes_before(int channel) {
    return sum_before<Each::bytes...>(channel);
  }
  static __host__ __device__ constexpr int stages_before(int channel) {
    return sum_before<Each::stages...>(channel);
  }

  /// The most stages of any channel.
  static __host__ __device__ constexpr uint32_t deepest() {
    int most = 0;
    ((most = Each::stages > most ? Each::stages : most), ...);
    return most;
  }

 private:
  template <int... Terms> static __host__ __device__ constexpr int sum_before(int end) {
    int sum = 0, index = 0;
    ((sum += index++ < end ? Terms : 0), ...);
    return sum;
  }
};

}  // namespace detail
}  // namespace tilekit
