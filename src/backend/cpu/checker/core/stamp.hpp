// The record of one access.
#pragma once

#include "interface.hpp"

namespace tilekit::checker {

struct Stamp {
  /// 0 means none. For an asynchronous access it is the number of its flight.
  uint32_t time, site;
  uint16_t thread;
  uint8_t slot, kind;

  explicit operator bool() const { return time != 0; }
  Access access() const { return Access(kind); }
  bool is_async() const { return access() >= Access::cp_async_read; }
  bool uses_async_proxy() const { return access() >= Access::tma_read; }

  bool operator==(const Stamp& other) const {
    return time == other.time && site == other.site && thread == other.thread;
  }
};

inline bool writes(Access access) {
  constexpr auto bit = [](Access access) { return 1u << unsigned(access); };
  constexpr unsigned reads = bit(Access::read) | bit(Access::atomic_read) | bit(Access::compare) |
                             bit(Access::volatile_read) | bit(Access::cp_async_read) |
                             bit(Access::tma_read) | bit(Access::wgmma_read);
  return !(reads & bit(access));
}

}  // namespace tilekit::checker
