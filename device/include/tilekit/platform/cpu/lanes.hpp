// Shuffles and votes. Each lane leaves a request, and one call serves all once the last has come.
#pragma once

#include "../traits.hpp"
#include "block.hpp"

namespace tilekit::detail::cpu {

using Mask = conditional_t<wave_size == 64, unsigned long long, unsigned>;

__forceinline__ int lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % wave_size;
}

/// `sources` are the lanes that a shuffle reads.
TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE inline void meet(
    Reason reason, Mask mask, int width, void (*resolve)(Wait* const*, uint64_t), void* request,
    Mask sources = ~Mask(0)) {
  Wait wait{reason, 0, 0, uintptr_t(__builtin_return_address(0)), uint64_t(width)};
  wait.mask = mask;
  wait.resolve = resolve;
  wait.data = request;
  if (reason == Reason::shuffle) wait.address = sources;
  if (Trail* const trail = tilekit_cpu_current.trail; trail && reason == Reason::gather) {
    trail->visit(wait.pc);
    wait.address = uintptr_t(trail->steps), wait.mask = 2 * trail->len;
  }
  tilekit_cpu_suspend(&wait);
}

template <size_t Size> struct Exchange {
  int source;
  bool is_absent;
  char given[Size], taken[Size];

  TILEKIT_DETAIL_CPU_UNHOOKED static void resolve(Wait* const* lanes, uint64_t present) {
    for (uint64_t left = present; left != 0; left &= left - 1) {
      auto& self = *static_cast<Exchange*>(lanes[__builtin_ctzll(left)]->data);
      self.is_absent = !(present >> self.source & 1);
      if (self.is_absent) continue;
      __builtin_memcpy(self.taken, static_cast<Exchange*>(lanes[self.source]->data)->given, Size);
    }
  }

  /// An absent lane's value is undefined: as NaN or -1, its use shows in the result.
  TILEKIT_DETAIL_CPU_UNHOOKED TILEKIT_DETAIL_CPU_CALL_SITE void take_undefined() {
    uint8_t byte = 0xff;
    if (Checker* const checker = tilekit_cpu_current.launch->checker) {
      byte = checker->undefined_byte(checker, source, uintptr_t(__builtin_return_address(0)));
    }
    __builtin_memset(taken, byte, Size);
  }
};

template <class T>
__forceinline__ T read_lane(Reason reason, Mask mask, T value, int source, int width) {
  static_assert(__is_trivially_copyable(T), "a shuffle copies bytes");
  Exchange<sizeof(T)> exchange;
  exchange.source = source & (wave_size - 1);
  __builtin_memcpy(exchange.given, &value, sizeof(T));
  meet(reason, mask, width, exchange.resolve, &exchange, Mask(1) << exchange.source);
  if (exchange.is_absent) exchange.take_undefined();
  __builtin_memcpy(static_cast<void*>(&value), exchange.taken, sizeof(T));
  return value;
}

struct Vote {
  bool predicate;
  Mask result;

  TILEKIT_DETAIL_CPU_UNHOOKED static void resolve(Wait* const* lanes, uint64_t present) {
    Mask result = 0;
    for (uint64_t left = present; left != 0; left &= left - 1) {
      const int lane = __builtin_ctzll(left);
      result |= Mask(static_cast<Vote*>(lanes[lane]->data)->predicate) << lane;
    }
    for (uint64_t left = present; left != 0; left &= left - 1) {
      static_cast<Vote*>(lanes[__builtin_ctzll(left)]->data)->result = result;
    }
  }
};

__forceinline__ Mask vote(Reason reason, Mask mask, bool predicate, bool orders_memory = true) {
  Vote vote{predicate, 0};
  meet(reason, mask, orders_memory, vote.resolve, &vote);
  return vote.result;
}

/// In place of a mask: the lanes that come to this place together.
struct Active {};

/// It does nothing, but a unit that calls it is compiled again with a `Trail`.
extern "C" void tilekit_cpu_needs_trail();

/// A word's first argument.
struct Company {
  Reason shuffle, vote;
  Mask mask;

  template <class Integer>
  __forceinline__ Company(Integer lanes)
      : shuffle(Reason::shuffle), vote(Reason::vote), mask(widened<Mask>(lanes)) {}
  __forceinline__ Company(Active) : shuffle(Reason::gather), vote(Reason::gather), mask(~Mask(0)) {
    tilekit_cpu_needs_trail();
  }
};

template <class T> __forceinline__ T read_lane(Company lanes, T value, int source, int width) {
  return read_lane(lanes.shuffle, lanes.mask, value, source, width);
}

}  // namespace tilekit::detail::cpu

#define TILEKIT_MASK tilekit::detail::cpu::Company

__forceinline__ void __syncwarp(TILEKIT_MASK mask = 0xffffffffu) {
  tilekit::detail::cpu::meet(mask.vote, mask.mask, 0, nullptr, nullptr);
}

__forceinline__ tilekit::detail::cpu::Mask __ballot_sync(TILEKIT_MASK mask, int predicate) {
  return tilekit::detail::cpu::vote(mask.vote, mask.mask, predicate != 0);
}

__forceinline__ tilekit::detail::cpu::Mask __activemask() {
  const TILEKIT_MASK lanes = tilekit::detail::cpu::Active{};
  return tilekit::detail::cpu::vote(lanes.vote, lanes.mask, true, false);
}

__forceinline__ int __any_sync(TILEKIT_MASK mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}

__forceinline__ int __all_sync(TILEKIT_MASK mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}

template <class T>
__forceinline__ T __shfl_sync(TILEKIT_MASK mask, T value, int source, int width = warpSize) {
  const int group = tilekit::detail::cpu::lane() & -width;
  return tilekit::detail::cpu::read_lane(mask, value, group | (source & (width - 1)), width);
}

template <class T>
__forceinline__ T __shfl_up_sync(TILEKIT_MASK mask, T value, unsigned delta, int width = warpSize) {
  const int self = tilekit::detail::cpu::lane();
  const bool inside = delta <= unsigned(self & (width - 1));
  return tilekit::detail::cpu::read_lane(mask, value, inside ? self - delta : self, width);
}

template <class T>
__forceinline__ T __shfl_down_sync(TILEKIT_MASK mask, T value, unsigned delta,
                                   int width = warpSize) {
  const int self = tilekit::detail::cpu::lane();
  const bool inside = delta < unsigned(width - (self & (width - 1)));
  return tilekit::detail::cpu::read_lane(mask, value, inside ? self + delta : self, width);
}

/// As in CUDA, a lane may read from an earlier group of `width` lanes but not from a later one.
template <class T>
__forceinline__ T __shfl_xor_sync(TILEKIT_MASK mask, T value, int flip, int width = warpSize) {
  const int self = tilekit::detail::cpu::lane();
  const int source = (self ^ flip) & (warpSize - 1);
  const bool inside = source <= (self | (width - 1));
  return tilekit::detail::cpu::read_lane(mask, value, inside ? source : self, width);
}

#undef TILEKIT_MASK
