// NVIDIA's driver over the same model: streams, events, copies and limits, as cudarc and tilekit
// use them.
#include "model.hpp"

namespace cuda {

constexpr int not_supported = 801;
thread_local size_t context = 0;
int driver_version = 13000, multiprocessors = 132, largest_group = 18;
/// The first parameter of the last launch.
unsigned char launched_map[128];

/// Null and the per-thread handle name streams that are made on first use.
hipStream_t resolve(hipStream_t stream) {
  LOCK;
  static std::map<std::pair<int, hipStream_t>, hipStream_t> built_in;
  if (size_t(stream) > 2) return stream;
  hipStream_t& known = built_in[{current_card, stream}];
  if (!known) (void)hipStreamCreateWithFlags(&known, hipStreamNonBlocking);
  return known;
}

/// A copy with pageable memory is over when it returns.
int copy_with_host(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                   hipStream_t stream) {
  if (const int status = hipMemcpyAsync(to, from, bytes, kind, resolve(stream))) return status;
  return hipStreamSynchronize(resolve(stream));
}

template <class T, class Value> int give(T* out, Value value) {
  *out = value;
  return 0;
}

extern "C" {

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return give(version, driver_version); }
int cuGetErrorName(int, const char** name) { return give(name, "CUDA_ERROR_STAND_IN"); }
int cuGetErrorString(int, const char** text) { return give(text, "the stand-in refused"); }
int cuDeviceGetCount(int* count) { return hipGetDeviceCount(count); }
int cuDeviceGet(int* card, int ordinal) { return give(card, ordinal); }
int cuDeviceGetName(char* name, int len, int card) { return hipDeviceGetName(name, len, card); }
int cuDeviceTotalMem_v2(size_t* bytes, int card) { return hipDeviceTotalMem(bytes, card); }
int cuDeviceGetAttribute(int* value, int attribute, int) {
  // The multiprocessors, the two parts of the capability, and a block's shared memory.
  const std::map<int, int> values{{16, multiprocessors}, {75, 9}, {76, 0}, {97, 227 << 10}};
  return give(value, values.count(attribute) ? values.at(attribute) : 1);
}

/// What the tests call before the driver is first used. A cluster lies within one group.
void stand_in_pose_as_cuda(int version, int in_all, int in_largest_group) {
  driver_version = version, multiprocessors = in_all, largest_group = in_largest_group;
}

// It runs no kernel, so any image will do.
int cuModuleLoadDataEx(void** module, const void*, unsigned, int*, void**) {
  ENTER;
  return give(module, open_handle("module", new char));
}
int cuModuleUnload(void* module) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(module, "module");
  handles.erase(module);
  return planned;
}
int cuModuleGetFunction(void** function, void* module, const char*) {
  return give(function, module);
}
// Attribute 0 is the largest block.
int cuFuncGetAttribute(int* value, int attribute, void*) {
  return give(value, attribute ? 0 : 1024);
}
int cuFuncSetAttribute(void*, int, int) { return 0; }
int cuOccupancyMaxPotentialClusterSize(int* blocks, void* function, const unsigned* config) {
  ENTER;
  REQUIRE_HANDLE(function, "module");
  const unsigned shared_bytes = config[6];
  return give(blocks, std::min(8, shared_bytes > (114 << 10) ? largest_group : 2 * largest_group));
}

// Drivers up to 13.1 may set bit 85 for a tensor of any size; it is right only from 128 KiB.
int cuTensorMapEncodeTiled(unsigned char* map) {
  memset(map, 0xff, sizeof(launched_map));
  return 0;
}
int cuLaunchKernelEx(const void*, void*, void** parameters, void**) {
  memcpy(launched_map, parameters[0], sizeof(launched_map));
  return 0;
}
const unsigned char* stand_in_launched_map() { return launched_map; }

int cuDevicePrimaryCtxRetain(size_t* primary, int card) { return give(primary, card + 1); }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxGetCurrent(size_t* current) { return give(current, context); }
int cuCtxSetCurrent(size_t current) { return (context = current) ? hipSetDevice(current - 1) : 0; }
int cuCtxSynchronize() {
  LOCK;
  for (Queue* queue : queues) finish(*queue);
  return 0;
}

int cuStreamCreate(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithFlags(stream, flags);
}
int cuStreamDestroy_v2(hipStream_t stream) { return hipStreamDestroy(stream); }
int cuStreamSynchronize(hipStream_t stream) { return hipStreamSynchronize(resolve(stream)); }
int cuStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamIsCapturing(stream, status);
}
// cudarc waits for events that it has not recorded, which CUDA takes as reached.
int cuStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return event->queue ? hipStreamWaitEvent(resolve(stream), event, flags) : 0;
}
int cuEventCreate(hipEvent_t* event, unsigned flags) {
  return hipEventCreateWithFlags(event, flags);
}
int cuEventDestroy_v2(hipEvent_t event) { return hipEventDestroy(event); }
int cuEventRecord(hipEvent_t event, hipStream_t stream) {
  return hipEventRecord(event, resolve(stream));
}

int cuMemPoolCreate(size_t* pool, const void*) { return give(pool, 1); }
int cuMemPoolSetAttribute(size_t, int, void*) { return 0; }
int cuMemPoolDestroy(size_t) { return 0; }
int cuMemAllocAsync(void** start, size_t bytes, hipStream_t stream) {
  ENTER;
  if (const int status = allocate(__func__, start, bytes, Memory::pooled)) return status;
  return submit(__func__, *resolve(stream), {{{*start, bytes, true}}, [] {}});
}
int cuMemAllocFromPoolAsync(void** start, size_t bytes, size_t, hipStream_t stream) {
  return cuMemAllocAsync(start, bytes, stream);
}
int cuMemFreeAsync(void* start, hipStream_t stream) { return hipFreeAsync(start, resolve(stream)); }
int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, hipStream_t stream) {
  return hipMemsetAsync(to, value, bytes, resolve(stream));
}
int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, hipStream_t stream) {
  return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, resolve(stream));
}
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, hipStream_t stream) {
  return copy_with_host(to, from, bytes, hipMemcpyHostToDevice, stream);
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, hipStream_t stream) {
  return copy_with_host(to, from, bytes, hipMemcpyDeviceToHost, stream);
}

// tilekit opens no driver that lacks one of these.
#define UNSUPPORTED(name) \
  int name() { return not_supported; }
UNSUPPORTED(cuEventElapsedTime)
UNSUPPORTED(cuEventQuery)
UNSUPPORTED(cuEventSynchronize)
UNSUPPORTED(cuGraphDestroy)
UNSUPPORTED(cuGraphExecDestroy)
UNSUPPORTED(cuGraphInstantiateWithFlags)
UNSUPPORTED(cuGraphLaunch)
UNSUPPORTED(cuMemAlloc_v2)
UNSUPPORTED(cuMemFreeHost)
UNSUPPORTED(cuMemFree_v2)
UNSUPPORTED(cuMemGetInfo_v2)
UNSUPPORTED(cuMemHostAlloc)
UNSUPPORTED(cuMemPoolTrimTo)
UNSUPPORTED(cuModuleGetGlobal_v2)
UNSUPPORTED(cuOccupancyMaxActiveBlocksPerMultiprocessor)
UNSUPPORTED(cuStreamBeginCapture_v2)
UNSUPPORTED(cuStreamEndCapture)
UNSUPPORTED(cuThreadExchangeStreamCaptureMode)
}

}  // namespace cuda
