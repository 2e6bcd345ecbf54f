//! An ordered line of work.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Queue;
use super::recording::Recording;
use super::{Device, Redirects};
use crate::error::{Error, Result};

/// A queue on loan from its device.
struct Lease {
    device: Device,
    queue: Arc<Queue>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.device.context().return_queue(self.queue.clone());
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
}

impl Device {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        let lease = Arc::new(Lease { queue: self.context().take_queue()?, device: self.clone() });
        Ok(Stream { lease, redirects: None, recording: None })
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

    /// Another handle to the same line of work. It is not public, so that an op cannot keep the
    /// stream that `run` or a capture lends it.
    pub(super) fn alias(&self) -> Self {
        Self {
            lease: self.lease.clone(),
            redirects: self.redirects.clone(),
            recording: self.recording.clone(),
        }
    }

    /// A graph holds device work alone, so nothing that involves the host can be part of one.
    pub(crate) fn refuse_in_capture(&self, method: &str) -> Result<()> {
        if self.recording.is_none() {
            return Ok(());
        }
        let reason =
            "it cannot be captured in a graph; call it before the capture or between replays";
        Err(Error::unsupported(reason).in_op(method))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("on", self.device()).finish_non_exhaustive()
    }
}
