// Numbers each chain of calls, so that four bytes say where an access came from.
#pragma once

#include <map>
#include <vector>

#include "interface.hpp"

namespace tilekit::checker {

class Sites {
 public:
  uint32_t number(uint32_t caller, uintptr_t pc) {
    uint32_t& recent = recent_[(pc + caller * 977) % std::size(recent_)];
    if (sites_[recent].pc != pc || sites_[recent].caller != caller) {
      const auto [entry, is_new] = numbers_.try_emplace({caller, pc}, sites_.size());
      if (is_new) sites_.push_back({pc, caller});
      recent = entry->second;
    }
    return recent;
  }

  Site operator[](uint32_t number) const { return sites_[number]; }

 private:
  std::vector<Site> sites_{Site{}};
  std::map<std::pair<uint32_t, uintptr_t>, uint32_t> numbers_;
  uint32_t recent_[4096] = {};
};

}  // namespace tilekit::checker
