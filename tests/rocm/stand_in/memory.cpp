// Allocation and copies. Device memory is the host's, and an address that was given back is not
// used again.
#include <sys/mman.h>

#include <cstdlib>

#include "model.hpp"

namespace {

size_t used_bytes[8];

hipError_t allocate(const char* function, void** start, size_t bytes, Memory::Kind kind) {
  if (bytes == 0) return break_rule(function, "an empty allocation is null");
  if (kind != Memory::pinned) {
    if (bytes > card_bytes - used_bytes[current_card]) return last_error = hipErrorOutOfMemory;
    used_bytes[current_card] += bytes;
  }
  *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(*start, 0xa5, bytes);
  memory[static_cast<char*>(*start)] = {kind, current_card, bytes};
  return hipSuccess;
}

bool is_allocation(void* start, Memory::Kind kind) {
  const auto found = memory.find(static_cast<char*>(start));
  return found != memory.end() && found->second.kind == kind && !found->second.freed;
}

/// After this, touching the memory crashes.
void reclaim(void* start) {
  Memory& block = memory.at(static_cast<char*>(start));
  block.freed = true;
  block.safe_for.clear();
  if (block.kind != Memory::pinned) used_bytes[block.card] -= block.bytes;
  mmap(start, block.bytes, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

bool is_on_device(const void* start, size_t bytes) {
  const Memory* const block = memory_at(start, bytes);
  return block && block->kind != Memory::pinned;
}

}  // namespace

hipError_t hipMalloc(void** start, size_t bytes) {
  ENTER;
  REQUIRE_NO_GLOBAL_CAPTURE;
  return allocate(__func__, start, bytes, Memory::plain);
}

hipError_t hipFree(void* start) {
  ENTER_RELEASE;
  REQUIRE(is_allocation(start, Memory::plain), "it is not from hipMalloc");
  REQUIRE_NO_GLOBAL_CAPTURE;
  for (Queue* queue : queues) {
    if (queue->card == current_card && !sticky_error) finish(*queue);
  }
  reclaim(start);
  return planned;
}

hipError_t hipHostMalloc(void** start, size_t bytes, unsigned flags) {
  ENTER;
  REQUIRE(flags == hipHostMallocDefault, "unknown flags");
  return allocate(__func__, start, bytes, Memory::pinned);
}

hipError_t hipHostFree(void* start) {
  ENTER_RELEASE;
  REQUIRE(is_allocation(start, Memory::pinned), "it is not from hipHostMalloc");
  for (const Memory::Use& use : memory_at(start, 1)->uses) {
    REQUIRE(use.step <= use.queue->done || sticky_error, "a queued copy uses the memory");
  }
  reclaim(start);
  return planned;
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* properties) {
  ENTER;
  REQUIRE(atoi(getenv("STAND_IN_POOLS")), "the card has no pools");
  hipMemPoolProps expected{};
  expected.allocType = hipMemAllocationTypePinned;
  expected.location = {hipMemLocationTypeDevice, current_card};
  REQUIRE(memcmp(properties, &expected, sizeof(expected)) == 0, "the properties are wrong");
  *pool = reinterpret_cast<hipMemPool_t>(open_handle("pool", new char));
  return hipSuccess;
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(pool, "pool");
  handles.erase(pool);
  return planned;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void* value) {
  ENTER;
  REQUIRE_HANDLE(pool, "pool");
  REQUIRE(attribute == hipMemPoolAttrReleaseThreshold && value, "unknown attribute");
  return hipSuccess;
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t) {
  ENTER;
  REQUIRE_HANDLE(pool, "pool");
  return hipSuccess;
}

// Allocating and freeing count as writes, so any use must be ordered between them.
hipError_t hipMallocFromPoolAsync(void** start, size_t bytes, hipMemPool_t pool,
                                  hipStream_t stream) {
  ENTER;
  REQUIRE_HANDLE(pool, "pool");
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured, "the stream is capturing");
  for (auto& [address, block] : memory) {
    if (block.bytes != bytes || !block.safe_for.count(stream)) continue;
    *start = address;
    block.freed = false;
    block.safe_for.clear();
    return hipSuccess;
  }
  if (const hipError_t status = allocate(__func__, start, bytes, Memory::pooled)) return status;
  return submit(__func__, *stream, {{{*start, bytes, true}}, [] {}});
}

hipError_t hipFreeAsync(void* start, hipStream_t stream) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured, "the stream is capturing");
  REQUIRE(is_allocation(start, Memory::pooled), "it is not from a pool");
  Memory& block = *memory_at(start, 1);
  if (!sticky_error) {
    const auto release = [start, &block, number = ++block.frees] {
      if (block.freed && block.frees == number) reclaim(start);
    };
    const Work work{{{start, block.bytes, true}}, release};
    if (const hipError_t status = submit(__func__, *stream, work)) return status;
  }
  block.freed = true;
  block.safe_for = {stream};
  return planned;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  ENTER;
  *free = card_bytes - used_bytes[current_card];
  *total = card_bytes;
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  ENTER;
  REQUIRE_HANDLE(stream, "stream");
  const bool to_device = kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice;
  const bool from_device = kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice;
  Work work{{}, [=] { memcpy(to, from, bytes); }};
  for (const Access access : {Access{to, bytes, true}, Access{from, bytes, false}}) {
    const bool on_device = access.writes ? to_device : from_device;
    REQUIRE(is_on_device(access.start, bytes) == on_device, "a range is not where the kind says");
    // Pageable memory is not tracked.
    if (memory_at(access.start, 1)) work.accesses.push_back(access);
  }
  return submit(__func__, *stream, work);
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
  ENTER;
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(is_on_device(to, bytes), "the range is not device memory");
  return submit(__func__, *stream, {{{to, bytes, true}}, [=] { memset(to, value, bytes); }});
}
