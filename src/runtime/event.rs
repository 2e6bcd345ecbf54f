//! Points in a stream's work, and waiting for them.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::{Device, Pending, Stream};
use crate::backend::{EventKind, RawEvent};
use crate::error::{Error, Result};

/// A driver event that is destroyed when dropped.
pub(super) struct OwnedEvent {
    context: Arc<Context>,
    raw: RawEvent,
}

impl OwnedEvent {
    pub fn new(device: &Device, kind: EventKind) -> Result<Self> {
        let raw = device.context().call(|backend| backend.create_event(kind))?;
        Ok(Self { context: device.0.context.clone(), raw })
    }

    /// The stream is of the event's device.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let handle = stream.event_handle()?;
        // SAFETY: both handles are alive.
        self.context.call(|backend| unsafe { backend.record(handle, self.raw) })
    }

    /// Holds the later work of a stream of the event's device until the event is reached.
    pub fn hold(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.context.call(|backend| unsafe { backend.wait_for_event(stream.queue().raw, self.raw) })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.context.call(|backend| unsafe { backend.synchronize_event(self.raw) })
    }

    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        self.context.call(|backend| unsafe { backend.is_event_done(self.raw) })
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        // SAFETY: this is the only handle.
        self.context.release("an event", |backend| unsafe { backend.destroy_event(self.raw) });
    }
}

/// A point in a stream's work, with the time at which the device reached it.
#[derive(Clone)]
pub struct Event {
    pub(super) device: Device,
    inner: Arc<OwnedEvent>,
}

impl Stream {
    /// Marks the end of the work submitted so far.
    pub fn record(&self) -> Result<Event> {
        self.refuse_in_capture("record")?;
        let inner = OwnedEvent::new(self.device(), EventKind::Timed)?;
        inner.record(self)?;
        Ok(Event { device: self.device().clone(), inner: Arc::new(inner) })
    }

    /// As `record`, for a measurement that the event itself must not lengthen.
    ///
    /// # Safety
    /// The event is dropped before the stream.
    pub(crate) unsafe fn stamp(&self) -> Result<Event> {
        self.refuse_in_capture("record")?;
        let inner = OwnedEvent::new(self.device(), EventKind::Stamp)?;
        // SAFETY: both handles are alive, and the stream's stays so for as long as the event.
        inner.context.call(|backend| unsafe { backend.record(self.handle(), inner.raw) })?;
        Ok(Event { device: self.device().clone(), inner: Arc::new(inner) })
    }

    /// Holds this stream's later work until an event of the same device is reached. Buffers need
    /// none of this: their uses are ordered already.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.refuse_in_capture("wait")?;
        event.check_on(self.device(), "wait")?;
        event.inner.hold(self)
    }

    /// [`synchronize`](Self::synchronize) as a future, for the work submitted before this call.
    pub fn synchronize_async(&self) -> Pending<()> {
        Pending::after(self.record(), || Ok(()))
    }
}

impl Event {
    /// Sleeps until the device reaches the event.
    pub fn synchronize(&self) -> Result<()> {
        self.inner.synchronize()
    }

    /// [`synchronize`](Self::synchronize) as a future.
    pub fn synchronize_async(&self) -> Pending<()> {
        Pending::after(Ok(self.clone()), || Ok(()))
    }

    /// Whether the device has reached the event.
    pub fn is_done(&self) -> Result<bool> {
        self.inner.is_done()
    }

    /// Waits for both events, and gives the device's time from `start` to this one, or zero.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        start.check_on(&self.device, "elapsed_since")?;
        start.synchronize()?;
        self.synchronize()?;
        // SAFETY: both events are alive, timed, done and of this device.
        self.device
            .context()
            .call(|backend| unsafe { backend.elapsed(start.inner.raw, self.inner.raw) })
    }

    fn check_on(&self, device: &Device, method: &str) -> Result<()> {
        if self.device == *device {
            return Ok(());
        }
        let problem = format!("is on {}, not on {device}", self.device);
        Err(Error::invalid_argument("event", problem).in_op(method))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("on", &self.device).finish_non_exhaustive()
    }
}
