//! An open back end, its driver streams, and whether it has faulted.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::queue::Queue;
use crate::backend::{Backend, EventKind, RawStream};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};

#[derive(Default)]
struct Queues {
    all: Vec<Arc<Queue>>,
    idle: Vec<Arc<Queue>>,
    /// The heir of all adopted queues. No stream gets it, so they hold up none.
    heir: Option<Arc<Queue>>,
}

pub(super) struct Context {
    backend: Box<dyn Backend>,
    pub info: DeviceInfo,
    pub immediate: bool,
    /// The process that opened it.
    pub process: u32,
    fault: OnceLock<Error>,
    queues: Mutex<Queues>,
}

impl Context {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self {
            info: backend.info().clone(),
            immediate: backend.is_immediate(),
            process: std::process::id(),
            backend,
            fault: OnceLock::new(),
            queues: Mutex::default(),
        }
    }

    /// Calls the back end, unless the device has faulted.
    #[inline]
    pub fn call<R>(&self, call: impl FnOnce(&dyn Backend) -> Result<R>) -> Result<R> {
        self.check_healthy()?;
        call(&*self.backend).map_err(|error| self.note_failure(error))
    }

    #[inline]
    pub fn check_healthy(&self) -> Result<()> {
        match self.fault.get() {
            None => Ok(()),
            Some(first) => Err(Error::Poisoned { first: Box::new(first.clone()) }),
        }
    }

    /// Gives a resource back from a `Drop`, which has nobody to return an error to.
    pub fn release(&self, what: &str, release: impl FnOnce(&dyn Backend) -> Result<()>) {
        if let Err(error) = release(&*self.backend)
            && self.fault.get().is_none()
        {
            log::warn!("releasing {what} on {}: {}", self.info, self.note_failure(error));
        }
    }

    #[cold]
    pub fn note_failure(&self, error: Error) -> Error {
        let Error::Fault { cause, .. } = error else { return error };
        let mut kernels = Vec::<String>::new();
        for queue in &self.queues.lock().all {
            for name in queue.unconfirmed.lock().iter() {
                if !kernels.iter().any(|known| **known == **name) {
                    kernels.push(name.to_string());
                }
            }
        }
        self.fault.get_or_init(|| Error::Fault { cause, kernels }).clone()
    }

    pub fn take_queue(&self) -> Result<Arc<Queue>> {
        self.check_healthy()?;
        if let Some(queue) = self.queues.lock().idle.pop() {
            return Ok(queue);
        }
        let raw = self.call(|backend| backend.create_stream())?;
        let queue = Arc::new(Queue::new(raw));
        self.queues.lock().all.push(queue.clone());
        Ok(queue)
    }

    pub fn return_queue(&self, queue: Arc<Queue>) {
        self.queues.lock().idle.push(queue);
    }

    /// A queue for another library's stream, and the heir to [`retire`](Self::retire) it with.
    pub fn adopt_queue(&self, raw: RawStream) -> Result<(Arc<Queue>, Arc<Queue>)> {
        self.check_healthy()?;
        let known = self.queues.lock().heir.clone();
        let heir = known.map_or_else(|| self.take_queue(), Ok)?;
        let (queue, mut queues) = (Arc::new(Queue::new(raw)), self.queues.lock());
        queues.all.push(queue.clone());
        queues.heir.get_or_insert_with(|| heir.clone());
        Ok((queue, heir))
    }

    /// After this nothing uses an adopted queue's handle. It does not wait.
    pub fn retire(&self, queue: &Arc<Queue>, heir: &Arc<Queue>) {
        let mut successor = queue.heir.write();
        if self.order_living(queue, heir).is_err() {
            // SAFETY: the handle is valid until this returns.
            self.release("a stream", |backend| unsafe { backend.synchronize(queue.raw) });
        }
        // SAFETY: both handles are valid, and the heir follows the queue's work, or that has run.
        self.release("a stream", |backend| unsafe { backend.retire_stream(queue.raw, heir.raw) });
        let suspects = std::mem::take(&mut *queue.unconfirmed.lock());
        suspects.iter().for_each(|name| heir.note_launch(name));
        *successor = Some(heir.clone());
        self.destroy_marker(queue);
        self.queues.lock().all.retain(|known| !Arc::ptr_eq(known, queue));
    }

    fn destroy_marker(&self, queue: &Queue) {
        if let Some(event) = queue.marker.lock().take() {
            // SAFETY: the marker was this queue's alone.
            self.release("an event", |backend| unsafe { backend.destroy_event(event) });
        }
    }

    /// Holds `later`'s next work until all that is now on `earlier` has run.
    pub fn order(&self, earlier: &Queue, later: &Queue) -> Result<()> {
        earlier.living(|earlier| later.living(|later| self.order_living(earlier, later)))
    }

    fn order_living(&self, earlier: &Queue, later: &Queue) -> Result<()> {
        if std::ptr::eq(earlier, later) {
            return Ok(());
        }
        let mut marker = earlier.marker.lock();
        self.call(|backend| {
            let event = match *marker {
                Some(event) => event,
                None => *marker.insert(backend.create_event(EventKind::Order)?),
            };
            // SAFETY: both queues are living, and so is the marker.
            unsafe {
                backend.record(earlier.raw, event)?;
                backend.wait_for_event(later.raw, event)
            }
        })
    }

    /// Whether another library is capturing a graph on it.
    pub fn is_captured(&self, queue: &Queue) -> Result<bool> {
        // SAFETY: the queue is living.
        queue.living(|queue| self.call(|backend| unsafe { backend.is_captured(queue.raw) }))
    }

    pub fn synchronize(&self, queue: &Queue) -> Result<()> {
        queue.living(|queue| {
            // SAFETY: the queue is living.
            self.call(|backend| unsafe { backend.synchronize(queue.raw) })?;
            queue.unconfirmed.lock().clear();
            Ok(())
        })
    }

    pub fn synchronize_all(&self) -> Result<()> {
        let queues = self.queues.lock().all.clone();
        queues.iter().try_for_each(|queue| self.synchronize(queue))
    }

    /// Waits before a `Drop` releases what queued work may use. False if that work may still run,
    /// in which case leaking is the safe choice. A faulted device runs nothing more.
    pub fn settle(&self, wait: impl Fn() -> Result<()>) -> bool {
        let settled = wait().or_else(|_| self.synchronize_all());
        match settled {
            Err(error) if self.fault.get().is_none() => {
                log::warn!("leaking a resource of {} that may be in use: {error}", self.info);
                false
            }
            _ => true,
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.settle(|| self.synchronize_all());
        for queue in std::mem::take(&mut self.queues.get_mut().all) {
            self.destroy_marker(&queue);
            // SAFETY: every stream and allocation keeps the context alive, so none is left, and
            // the adopted queues have been retired.
            self.release("a stream", |backend| unsafe { backend.destroy_stream(queue.raw) });
        }
    }
}
