// The core's entries, for an image and for the scheduler. This is C++ so that it is optimised
// whatever cargo's profile.

#include <string_view>

#include "barriers.hpp"
#include "copies.hpp"
#include "registers.hpp"
#include "wgmma.hpp"

namespace tilekit::checker {

class Core : public detail::cpu::Checker {
 public:
  explicit Core(const Setup& setup)
      : Checker{on_access,    on_fence,   on_call,     on_leave,
                on_undefined, on_execute, on_register, false},
        run(setup) {}

  Run run;
  Memory memory{run};
  /// The first shuffle from an absent lane at each place in the code.
  std::map<uintptr_t, Finding> undefined_reads;

  /// Gives whether the launch may go on. Nothing is thrown past here.
  template <class Work> bool attempt(Work work) {
    try {
      if (!run.stopped) work();
    } catch (const Stopped&) {
    } catch (const std::bad_alloc&) {
      // The caller needs some memory to say so.
      memory.global.clear();
      run.finding = {Fault::exhausted}, run.stopped = true;
    }
    return !run.stopped;
  }

  void begin_block(uint32_t slot, uint64_t number) {
    run.order.begin_block(slot, number);
    const auto begin = [=](auto&... parts) { (parts.begin_block(slot), ...); };
    begin(memory, shared_, mbarriers_, named_, cluster_, copies_, wgmma_, registers_);
  }

  void enter_block(uint32_t slot) { run.order.enter_block(slot), shared_.enter_block(slot); }

  void enter(uint32_t thread) {
    run.order.enter(thread);
    watches_registers = wgmma_.is_in_flight();
  }

  void end_thread() {
    copies_.end_thread(), wgmma_.end_thread(), cluster_.end_thread(), memory.end_thread();
  }

  void block_met() { run.order.block_met(), memory.block_met(); }

  void end_block() {
    block_met();
    if (!run.stopped) mbarriers_.end_block(), registers_.end_block();
    shared_.end_block(run.order.slot());
  }

  void take_woken(uint64_t* lanes) {
    auto& woken = run.woken[run.order.slot()];
    if (std::count(woken, woken + 32, 0) == 32) mbarriers_.land_one();
    for (uint64_t& wave : woken) *lanes++ = std::exchange(wave, 0);
  }

  void describe_wait(uint32_t thread, Finding& found) {
    const auto ask = [&](auto&... parts) { (parts.describe_wait(thread, found) || ...); };
    ask(mbarriers_, named_, cluster_, registers_, wgmma_);
  }

 private:
  /// Stands for another byte in each shuffle, as equal ones may cancel.
  static constexpr uint8_t varying_filler = 1;

  static Core& of(Checker* self) { return *static_cast<Core*>(self); }

  static bool on_access(Checker* self, uintptr_t at, size_t bytes, Access access, uintptr_t pc) {
    return of(self).attempt([&] { of(self).memory.check(at, bytes, access, pc); });
  }

  static bool on_register(Checker* self, uintptr_t at, size_t bytes, Access access, uintptr_t pc) {
    return of(self).attempt([&] { of(self).wgmma_.check_register(at, bytes, access, pc); });
  }

  static void on_fence(Checker* self, bool device_wide) {
    of(self).attempt([&] { of(self).run.order.fence(device_wide); });
  }

  static void on_call(Checker* self, uintptr_t return_address, uintptr_t stack_pointer) {
    of(self).attempt([&] { of(self).run.call(return_address, stack_pointer); });
  }

  static void on_leave(Checker* self) {
    of(self).attempt([&] {
      const uintptr_t dead_below = of(self).run.leave();
      if (self->watches_registers) of(self).wgmma_.forget_below(dead_below);
    });
  }

  static uint8_t on_undefined(Checker* self, uint32_t lane, uintptr_t pc) {
    Run& run = of(self).run;
    of(self).attempt([&] {
      if (of(self).undefined_reads.count(pc) != 0) return;
      of(self).undefined_reads[pc] = run.described(
          0, run.stamp(Access::read, pc), {},
          "used the undefined value of a shuffle from lane %u, which took no part in it, {here}",
          lane);
    });
    if (run.setup.filled_pc != 0 && run.setup.filled_pc != pc) return 0xff;
    return run.setup.filler == varying_filler ? of(self).next_filler_ += 37 : run.setup.filler;
  }

  static Status on_execute(Checker* self, Instruction* instruction, uintptr_t pc) {
    Status status = Status::done;
    const bool may_go_on = of(self).attempt([&] { status = of(self).emulate(*instruction, pc); });
    self->watches_registers = of(self).wgmma_.is_in_flight();
    return may_go_on ? status : Status::refused;
  }

  Status emulate(Instruction& it, uintptr_t pc) {
    switch (it.opcode) {
      case Opcode::cvta_to_shared:
        it.address = shared_.address_of(uintptr_t(it.pointer), run.stamp(Access::read, pc));
        break;
      case Opcode::mapa:
        it.address = shared_.in_block(it.address, it.count, run.stamp(Access::read, pc));
        break;
      case Opcode::cp_async: {
        const auto* const pointers = static_cast<const uintptr_t*>(it.pointer);
        copies_.cp_async(pointers[0], pointers[1], it.count, it.barrier, pc);
        break;
      }
      case Opcode::cp_async_commit:
        copies_.cp_async_commit();
        break;
      case Opcode::cp_async_wait:
        copies_.cp_async_wait(it.count);
        break;
      case Opcode::mbarrier_init:
        mbarriers_.init(it.barrier, it.count, pc);
        break;
      case Opcode::fence_mbarrier_init:
        mbarriers_.fence_inits();
        break;
      case Opcode::mbarrier_arrive:
        mbarriers_.arrive(it.barrier, it.count, pc);
        break;
      case Opcode::mbarrier_wait:
        return mbarriers_.wait(it.barrier, it.count, pc);
      case Opcode::st_async:
        copies_.st_async(it, pc);
        break;
      case Opcode::fence_proxy_async:
        run.order.fence_proxy();
        break;
      case Opcode::tma_load:
      case Opcode::tma_multicast:
        copies_.tma_load(it, pc);
        break;
      case Opcode::tma_store:
        copies_.tma_store(it, pc);
        break;
      case Opcode::tma_commit:
        copies_.tma_commit();
        break;
      case Opcode::tma_wait:
        copies_.tma_wait(it.count);
        break;
      case Opcode::bar_arrive:
      case Opcode::bar_sync:
        return named_.arrive(it.barrier, it.count, it.address, it.opcode == Opcode::bar_sync, pc);
      case Opcode::cluster_arrive:
        cluster_.arrive(it.count != 0, pc);
        break;
      case Opcode::cluster_wait:
        return cluster_.wait();
      case Opcode::setmaxnreg_dec:
      case Opcode::setmaxnreg_inc:
        return registers_.set(it.count, it.opcode == Opcode::setmaxnreg_inc, pc);
      case Opcode::wgmma_fence:
        wgmma_.fence();
        break;
      case Opcode::wgmma:
        return wgmma_.issue(*static_cast<const WgmmaOperands*>(it.pointer), pc);
      case Opcode::wgmma_commit:
        wgmma_.commit();
        break;
      case Opcode::wgmma_wait:
        wgmma_.wait(it.count);
        break;
    }
    return Status::done;
  }

  uint8_t next_filler_ = 0;
  SharedMemory shared_{run};
  Mbarriers mbarriers_{run, memory, shared_};
  NamedBarriers named_{run};
  ClusterBarrier cluster_{run, mbarriers_};
  Copies copies_{run, memory, shared_, mbarriers_};
  Wgmma wgmma_{run, memory, shared_};
  RegisterFile registers_{run};
};

extern "C" {

Core* tilekit_checker_new(const Setup* setup) try {
  return new Core(*setup);
} catch (const std::bad_alloc&) {
  return nullptr;
}

void tilekit_checker_delete(Core* core) { delete core; }

void tilekit_checker_begin_block(Core* core, uint32_t slot, uint64_t number) {
  core->attempt([=] { core->begin_block(slot, number); });
}

bool tilekit_checker_enter_block(Core* core, uint32_t slot) {
  return core->attempt([=] { core->enter_block(slot); });
}

void tilekit_checker_enter(Core* core, uint32_t thread) { core->enter(thread); }

bool tilekit_checker_end_thread(Core* core) {
  return core->attempt([=] { core->end_thread(); });
}

void tilekit_checker_lanes_met(Core* core, uint32_t wave, uint64_t lanes) {
  const uint32_t size = core->run.setup.wave_size;
  core->attempt([=] {
    core->run.order.lanes_met(wave, lanes);
    if (lanes == ~0ull) core->memory.traffic.close(wave * size, (wave + 1) * size);
  });
}

bool tilekit_checker_block_met(Core* core) {
  return core->attempt([=] { core->block_met(); });
}

bool tilekit_checker_end_block(Core* core) {
  return core->attempt([=] { core->end_block(); });
}

bool tilekit_checker_take_woken(Core* core, uint64_t* lanes) {
  return core->attempt([=] { core->take_woken(lanes); });
}

void tilekit_checker_describe_wait(Core* core, uint32_t slot, uint32_t thread, Finding* found) {
  core->run.order.enter_block(slot);
  core->attempt([=] { core->describe_wait(thread, *found); });
}

void tilekit_checker_finish(Core* core) {
  core->attempt([=] { core->memory.finish(); });
}

const Finding* tilekit_checker_finding(const Core* core) { return &core->run.finding; }
const Finding* tilekit_checker_hint(const Core* core) { return &core->run.hint; }

uint32_t tilekit_checker_site_of(Core* core, uint32_t slot, uint32_t thread, uintptr_t pc) try {
  return core->run.site(slot, thread, pc);
} catch (const std::bad_alloc&) {
  return 0;
}

Site tilekit_checker_site(const Core* core, uint32_t site) { return core->run.sites[site]; }

const Finding* tilekit_checker_undefined_read(const Core* core, uintptr_t* after_pc) {
  const auto next = core->undefined_reads.upper_bound(*after_pc);
  if (next == core->undefined_reads.end()) return nullptr;
  *after_pc = next->first;
  return &next->second;
}

uint64_t tilekit_checker_roll_back(Core* core) {
  uint64_t digest = 0;
  core->memory.global.for_each_written([&](Range range, const char* original) {
    char* const bytes = reinterpret_cast<char*>(range.begin);
    const std::string_view written(bytes, range.end - range.begin);
    digest += (std::hash<std::string_view>{}(written) ^ range.begin) * (2 * range.end + 1);
    memcpy(bytes, original, written.size());
  });
  core->memory.global.clear();
  return digest;
}

void tilekit_checker_traffic(const Core* core, void (*visit)(void*, const Traffic*),
                             void* context) {
  for (const auto& [key, traffic] : core->memory.traffic.totals) visit(context, &traffic);
}

void tilekit_checker_written(Core* core, void (*visit)(void*, Range), void* context) {
  core->memory.global.for_each_written([=](Range range, const char*) { visit(context, range); });
}

}  // extern "C"

}  // namespace tilekit::checker
