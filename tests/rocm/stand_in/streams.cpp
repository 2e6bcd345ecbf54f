// Streams, events and graphs.
#include "model.hpp"

struct ihipEvent_t {
  unsigned flags;
  /// Of its latest record.
  Queue* queue = nullptr;
  Clock clock;
  bool polled = false;

  bool is_done() { return !queue || queue->done >= clock[queue]; }
};

namespace {

// The real types' tags differ between releases.
using Steps = std::vector<Work>;

void wait_for(ihipEvent_t& event) {
  if (event.queue) advance(*event.queue, event.clock[event.queue]);
  merge(host_clock, event.clock);
}

/// HIP follows an event's pointer to its stream. NVIDIA's driver has no such rule.
bool dangles(const ihipEvent_t& event) {
  return event.queue && event.queue->destroyed && cards()[0].rfind("gfx", 0) == 0;
}

}  // namespace

#define REQUIRE_EVENT(event)      \
  REQUIRE_HANDLE(event, "event"); \
  REQUIRE(!dangles(*event), "the event's stream was destroyed")

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  ENTER;
  REQUIRE(flags == hipStreamNonBlocking, "the null stream would hold this one up");
  *stream = open_handle("stream", new ihipStream_t{{current_card}});
  queues.push_back(*stream);
  return hipSuccess;
}

// Its work still runs, so the queue itself stays.
hipError_t hipStreamDestroy(hipStream_t stream) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured, "the stream is capturing");
  handles.erase(stream);
  stream->destroyed = true;
  return planned;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  ENTER;
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured, "the stream is capturing");
  finish(*stream);
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  ENTER;
  REQUIRE((flags & ~(hipEventBlockingSync | hipEventDisableTiming)) == 0, "unknown flags");
  *event = open_handle("event", new ihipEvent_t{flags});
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(event, "event");
  handles.erase(event);
  return planned;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  ENTER;
  REQUIRE_HANDLE(event, "event");
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured, "the stream is capturing");
  const hipError_t status = submit(__func__, *stream, {{}, [] {}});
  *event = {event->flags, stream, stream->clock};
  return status;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  ENTER;
  REQUIRE_EVENT(event);
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(flags == 0, "the flags must be 0");
  REQUIRE(!stream->captured, "a capture cannot wait for work outside it");
  REQUIRE(event->queue, "the event was never recorded, so nothing is waited for");
  merge(stream->clock, event->clock);
  // As HIP's `AddSafeStream`, which does not ask whether a block was freed before the event.
  for (auto& [start, block] : memory) {
    if (block.safe_for.count(event->queue)) block.safe_for.insert(stream);
  }
  const auto wait = [queue = event->queue, steps = event->clock[event->queue]] {
    advance(*queue, steps);
  };
  return submit(__func__, *stream, {{}, wait});
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  ENTER;
  REQUIRE_EVENT(event);
  wait_for(*event);
  return hipSuccess;
}

// The work gets done between one query and the next.
hipError_t hipEventQuery(hipEvent_t event) {
  ENTER;
  REQUIRE_EVENT(event);
  REQUIRE_NO_GLOBAL_CAPTURE;
  if (!event->is_done() && !event->polled) {
    event->polled = true;
    return last_error = hipErrorNotReady;
  }
  wait_for(*event);
  return hipSuccess;
}

// Each step takes a millisecond.
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  ENTER;
  for (const hipEvent_t event : {start, stop}) {
    REQUIRE_EVENT(event);
    REQUIRE(event->queue && !(event->flags & hipEventDisableTiming), "the event has no time");
    REQUIRE(event->is_done(), "the event is not reached");
  }
  *milliseconds = float(stop->clock[stop->queue]) - float(start->clock[start->queue]);
  return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return hipSuccess;
}

/// As if another library began a capture of its own stream in the global mode, or with null ended
/// it.
extern "C" void stand_in_capture_globally(hipStream_t stream) {
  LOCK;
  global_capture = stream;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  LOCK;
  const bool is_captured = stream && stream == global_capture;
  *status = is_captured ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  ENTER;
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(!stream->captured, "the stream is capturing");
  REQUIRE(mode == hipStreamCaptureModeRelaxed, "other threads' allocations would fail");
  stream->captured = std::make_unique<Steps>();
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(stream, "stream");
  REQUIRE(stream->captured, "the stream is not capturing");
  auto steps = std::move(stream->captured);
  *graph = planned ? nullptr : reinterpret_cast<hipGraph_t>(open_handle("graph", steps.release()));
  return planned;
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t*, char*,
                               size_t) {
  ENTER;
  REQUIRE_HANDLE(graph, "graph");
  auto* const steps = new Steps(*reinterpret_cast<Steps*>(graph));
  *executable = reinterpret_cast<hipGraphExec_t>(open_handle("executable graph", steps));
  return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  ENTER;
  REQUIRE_HANDLE(executable, "executable graph");
  REQUIRE_HANDLE(stream, "stream");
  for (const Work& work : *reinterpret_cast<Steps*>(executable)) {
    REQUIRE(!work.needs || handles.count(work.needs), "a kernel's module was unloaded");
    if (const hipError_t status = submit(__func__, *stream, work)) return status;
  }
  return submit(__func__, *stream, {{}, [] {}, executable});
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(graph, "graph");
  handles.erase(graph);
  return planned;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  ENTER_RELEASE;
  REQUIRE_HANDLE(executable, "executable graph");
  REQUIRE(!is_needed(executable), "a replay is queued");
  handles.erase(executable);
  return planned;
}
