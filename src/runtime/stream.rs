//! An ordered line of work.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::queue::Queue;
use super::recording::Recording;
use super::tag::Tag;
use super::{Device, Redirects};
use crate::backend::RawStream;
use crate::error::Result;

/// A queue on loan from its device, or from another library.
struct Lease {
    device: Device,
    queue: Arc<Queue>,
    /// `Some` if the queue is another library's.
    heir: Option<Arc<Queue>>,
    /// A queue of ours that takes the events of an adopted one, where they must not outlive it.
    event_queue: Mutex<Option<Arc<Queue>>>,
    #[cfg_attr(not(feature = "cudarc"), expect(dead_code))]
    owner: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(queue) = self.event_queue.get_mut().take() {
            self.device.context().return_queue(queue);
        }
        match &self.heir {
            Some(heir) => self.device.context().retire(&self.queue, heir),
            None => self.device.context().return_queue(self.queue.clone()),
        }
    }
}

/// Work that runs in the order it was submitted, while the host goes on.
///
/// Streams run beside each other, except that a use of a buffer waits for the conflicting uses on
/// other streams. Threads may share a stream. Dropping one does not wait, and its work still runs.
pub struct Stream {
    lease: Arc<Lease>,
    /// Memory that is to be replaced by copies, as `run` replaces host data.
    pub(super) redirects: Option<Arc<Redirects>>,
    /// Where work goes instead of to the device, while a graph is captured.
    pub(super) recording: Option<Arc<Mutex<Recording>>>,
    /// That of the outputs which only this handle takes.
    pub(super) tag: Option<Tag>,
}

impl Device {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        Ok(self.stream_on(self.context().take_queue()?, None))
    }

    /// # Safety
    /// The handle is a stream of this device until the result and its aliases are dropped.
    pub(crate) unsafe fn adopt(&self, raw: RawStream) -> Result<Stream> {
        let (queue, heir) = self.context().adopt_queue(raw)?;
        Ok(self.stream_on(queue, Some(heir)))
    }

    fn stream_on(&self, queue: Arc<Queue>, heir: Option<Arc<Queue>>) -> Stream {
        let (event_queue, owner) = Default::default();
        let lease = Arc::new(Lease { device: self.clone(), queue, heir, event_queue, owner });
        Stream { lease, redirects: None, recording: None, tag: None }
    }
}

impl Stream {
    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.lease.device
    }

    /// Waits until all its work has run.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_in_capture("synchronize")?;
        self.device().context().synchronize(self.queue())
    }

    #[inline]
    pub(super) fn queue(&self) -> &Arc<Queue> {
        &self.lease.queue
    }

    /// Where to record an event that marks this point of the stream, and that may outlive it.
    pub(super) fn event_handle(&self) -> Result<RawStream> {
        let context = self.device().context();
        if self.lease.heir.is_none()
            || context.call(|backend| Ok(backend.events_outlive_streams()))?
        {
            return Ok(self.handle());
        }
        // Not the heir, on which the event would also wait for other adopted streams.
        let mut known = self.lease.event_queue.lock();
        let queue = match &*known {
            Some(queue) => queue,
            None => known.insert(context.take_queue()?),
        };
        context.order(self.queue(), queue)?;
        Ok(queue.raw)
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.lease.heir.is_some()
    }

    pub(crate) fn handle(&self) -> RawStream {
        self.queue().raw
    }

    /// Another handle to the same line of work. It is not public, so that an op cannot keep the
    /// stream that `run` or a capture lends it.
    pub(crate) fn alias(&self) -> Self {
        Self {
            lease: self.lease.clone(),
            redirects: self.redirects.clone(),
            recording: self.recording.clone(),
            tag: self.tag,
        }
    }
}

#[cfg(feature = "cudarc")]
impl Stream {
    /// The other library's object for an adopted stream. It is dropped after the handle's last use.
    pub(crate) fn owner(&self) -> &OnceLock<Arc<dyn Any + Send + Sync>> {
        &self.lease.owner
    }

    /// While this lives, the device stays open and no other stream gets the handle.
    pub(crate) fn keeper(&self) -> Arc<dyn Any + Send + Sync> {
        self.lease.clone()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("on", self.device()).finish_non_exhaustive()
    }
}
