//! Captured work that replays with one call.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Context;
use super::guard::{self, Guard};
use super::pinned_memory::{PinnedMemory, PinnedUse};
use super::queue::{Queue, QueueSet};
use super::recording::{Recording, Step};
use super::{Device, Stream, Submission, graph_scratch};
use crate::backend::{ArgName, RawGraph};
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
    /// Ops, allocations, copies on the device, pinned copies and replays of other graphs can be captured.
    /// Anything that waits, such as a download, is an error. So is work that would run outside
    /// the graph meanwhile: on this stream, on this thread, or on memory that the graph uses, unless
    /// both only read it. This stream stays usable whatever `record` does, a panic included.
    pub fn capture(&self, record: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        if self.redirects.is_some() || self.tag.is_some() {
            let reason =
                "a graph would outlive the copies that `run` or the tuner makes; use `launch`";
            return Err(Error::unsupported(reason).in_op("capture"));
        }
        self.refuse_in_foreign_capture("capture")?;
        let recording = Arc::new(Mutex::default());
        let mut recorder = self.alias();
        recorder.recording = Some(Arc::clone(&recording));
        let guard = Guard::of_capture(self, &recording);
        record(&recorder)?;
        let mut recording: Recording = std::mem::take(&mut *recording.lock());
        drop(guard);
        graph_scratch::protect_survivors(self, &mut recording)?;

        let context = self.device().context();
        let cooperates =
            |step: &Step| matches!(step, Step::Launch { plan, .. } if plan.is_cooperative);
        let is_plain = !recording.steps.iter().any(cooperates);
        let has_graphs = context
            .call(|it| Ok(it.has_graphs() && (is_plain || it.captures_cooperative_launches())))?;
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
        if let Some(recording) = &self.recording {
            self.refuse_escape().map_err(|error| error.in_op("replay"))?;
            recording.lock().append(&graph.recording);
            return Ok(());
        }
        self.refuse_in_foreign_capture("replay")?;
        match &PinnedUse::distinct(&graph.recording.pinned)[..] {
            [] => self.issue_graph(graph),
            pinned => PinnedMemory::around(pinned, self, || self.issue_graph(graph)),
        }
    }

    fn issue_graph(&self, graph: &Graph) -> Result<()> {
        let mut submission = Submission::new(self);
        if submission.is_guarded {
            self.check_replay(graph).map_err(|error| error.in_op("replay"))?;
        }
        for (allocation, writes) in graph.recording.memory.allocations() {
            submission.add_allocation(allocation, writes);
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

    #[cold]
    fn check_replay(&self, graph: &Graph) -> Result<()> {
        self.refuse_escape()?;
        graph.recording.memory.ranges().try_for_each(|(allocation, range, writes)| {
            guard::check_use(ArgName::named("graph"), allocation, &range, writes)
        })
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

#[cfg(test)]
mod tests {
    use super::super::allocation::Origin;
    use super::*;

    const KIB: usize = 1 << 10;

    fn kib_held(graph: &Graph) -> usize {
        let allocations = graph.recording.memory.allocations();
        let bytes = allocations.map(|(allocation, _)| match allocation.origin {
            Origin::Pool { bytes } => bytes,
            _ => 0,
        });
        bytes.sum::<usize>() / KIB
    }

    /// A graph whose ops each take this much scratch memory.
    fn capture(stream: &Stream, kib: impl IntoIterator<Item = usize>) -> Result<Graph> {
        stream.capture(|on| kib.into_iter().try_for_each(|it| on.zeros::<u8>(it * KIB).map(drop)))
    }

    #[test]
    fn ops_in_turn_share_their_scratch_memory() -> Result<()> {
        let stream = Device::best()?.stream()?;
        assert_eq!(kib_held(&capture(&stream, [16 << 10; 32])?), 16 << 10);
        assert_eq!(kib_held(&capture(&stream, [64, 1, 48].repeat(10))?), 64 + 1);
        assert_eq!(kib_held(&capture(&stream, 1..=32)?), 1 + 2 + 4 + 8 + 16 + 32);
        assert_eq!(kib_held(&capture(&stream, (1..=32).rev())?), 32 + 7 + 1);
        let inner = capture(&stream, [16; 4])?;
        let outer = stream.capture(|on| (0..8).try_for_each(|_| on.replay(&inner)))?;
        assert_eq!(kib_held(&outer), 16);
        Ok(())
    }

    #[test]
    fn buffers_that_outlive_the_capture_share_one_spare() -> Result<()> {
        let (stream, mut kept) = (Device::best()?.stream()?, Vec::new());
        let graph = stream.capture(|on| {
            (0..8).try_for_each(|_| {
                on.zeros::<u8>(16 * KIB)?;
                on.scratch::<u8>(16 * KIB).map(|buffer| kept.push(buffer))
            })
        })?;
        assert_eq!(kib_held(&graph), 8 * 16 + 16);
        Ok(())
    }
}
