//! Captured work that replays with one call.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Context;
use super::queue::{Queue, QueueSet};
use super::recording::{Recording, Step};
use super::{Device, Stream, Submission};
use crate::backend::RawGraph;
use crate::error::{Error, Result};

/// A sequence of ops, captured by [`Stream::capture`] and run again by [`Stream::replay`].
///
/// Addresses, sizes and scalars freeze at capture; the buffers' contents do not. A graph keeps its
/// buffers and scratch memory alive but borrows nothing, so the caller writes inputs and reads
/// outputs between replays. Dropping a graph waits for its replays.
pub struct Graph {
    device: Device,
    recording: Recording,
    /// `None` on a device with no graphs of its own, and for an empty graph.
    native: Option<RawGraph>,
    /// The distinct kernels, for a fault to name.
    kernels: Vec<Arc<str>>,
    replayed_on: Mutex<QueueSet>,
}

impl Stream {
    /// Captures what `record` submits to the stream that it is given. None of it runs yet.
    ///
    /// Ops, allocations, copies on the device and replays of other graphs can be captured. Anything
    /// that involves the host, such as a download, is an error. This stream stays usable whatever
    /// `record` does, a panic included.
    pub fn capture(&self, record: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        if self.redirects.is_some() {
            let reason = "a graph would outlive the copies that `run` makes; use `launch`";
            return Err(Error::unsupported(reason).in_op("capture"));
        }
        let recording = Arc::new(Mutex::default());
        let mut recorder = self.alias();
        recorder.recording = Some(Arc::clone(&recording));
        record(&recorder)?;
        let recording: Recording = std::mem::take(&mut *recording.lock());

        let context = self.device().context();
        let has_graphs = context.call(|backend| Ok(backend.has_graphs()))?;
        let has_native_form = has_graphs && !recording.steps.is_empty();
        let native = has_native_form.then(|| instantiate(context, &recording)).transpose()?;
        let mut kernels = Vec::new();
        for step in &recording.steps {
            if let Step::Launch { kernel, .. } = step
                && !kernels.contains(&kernel.name)
            {
                kernels.push(kernel.name.clone());
            }
        }
        let device = self.device().clone();
        Ok(Graph { device, recording, native, kernels, replayed_on: Mutex::default() })
    }

    /// Queues a graph's work. Any stream of the graph's device will do.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        if graph.device != *self.device() {
            let problem = format!("is on {}, but the stream is on {}", graph.device, self.device());
            return Err(Error::invalid_argument("graph", problem).in_op("replay"));
        }
        let mut submission = Submission::new(self);
        for (allocation, writes) in graph.recording.memory.values() {
            submission.add_allocation(allocation, *writes);
        }
        if submission.record(graph.recording.steps.iter().cloned()) {
            return Ok(());
        }
        let (context, queue) = (self.device().context(), self.queue());
        let Some(native) = graph.native else {
            if !context.immediate {
                // SAFETY: the graph's memory is ordered, and a module outlives its queued kernels.
                return submission.ordered(|| unsafe { graph.recording.issue(context, queue) });
            }
            // A graph holds no borrows, so this lock is what keeps other threads off its memory.
            let _exclusive = self.device().0.submissions.write();
            // SAFETY: the work is done when this returns, and nothing else runs meanwhile.
            return unsafe { graph.recording.issue(context, queue) };
        };
        // The lock also keeps two threads from launching one driver graph at once.
        let mut queues = graph.replayed_on.lock();
        queues.insert(queue);
        graph.kernels.iter().for_each(|name| queue.note_launch(name));
        // SAFETY: the graph's memory is ordered, and `Drop` waits for this queue.
        submission.ordered(|| context.call(|backend| unsafe { backend.replay(queue.raw, native) }))
    }
}

/// The driver captures on a stream of its own, as other threads may order work after any other.
fn instantiate(context: &Context, recording: &Recording) -> Result<RawGraph> {
    let queue = Queue::new(context.call(|backend| backend.create_stream())?);
    // SAFETY: nothing else knows the stream, and captured work does not run.
    let graph = context.call(|backend| unsafe {
        backend.capture(queue.raw, &mut || recording.issue(context, &queue))
    });
    // SAFETY: the stream holds no work and is not used again.
    context.release("a stream", |backend| unsafe { backend.destroy_stream(queue.raw) });
    graph
}

impl Drop for Graph {
    fn drop(&mut self) {
        let (context, queues) = (self.device.context(), self.replayed_on.get_mut());
        if let Some(native) = self.native
            && context.settle(|| queues.iter().try_for_each(|queue| context.synchronize(queue)))
        {
            // SAFETY: every replay has run.
            context.release("a graph", |backend| unsafe { backend.destroy_graph(native) });
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("steps", &self.recording.steps.len())
            .field("on", &self.device)
            .finish()
    }
}
