//! An open back end, its driver streams, and whether it has faulted.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::{Backend, EventKind, RawEvent, RawStream};
use crate::device_info::DeviceInfo;
use crate::error::{Error, Result};

/// How many distinct kernels of one stream a fault names.
const REMEMBERED_KERNELS: usize = 8;

/// A driver stream. It lives as long as its context and serves one [`Stream`](super::Stream) after
/// another, so memory can always be ordered after, and freed on, the streams that used it.
pub(super) struct Queue {
    pub raw: RawStream,
    /// Recorded when another queue must wait for this one.
    marker: Mutex<Option<RawEvent>>,
    unconfirmed: Mutex<SmallVec<[Arc<str>; REMEMBERED_KERNELS]>>,
}

impl Queue {
    pub fn new(raw: RawStream) -> Self {
        Self { raw, marker: Mutex::default(), unconfirmed: Mutex::default() }
    }

    /// Remembers a kernel as a suspect until the next wait that succeeds.
    pub fn note_launch(&self, name: &Arc<str>) {
        let mut names = self.unconfirmed.lock();
        if !names.iter().any(|known| Arc::ptr_eq(known, name)) {
            if names.len() == REMEMBERED_KERNELS {
                names.remove(0);
            }
            names.push(name.clone());
        }
    }
}

#[derive(Default)]
struct Queues {
    all: Vec<Arc<Queue>>,
    idle: Vec<Arc<Queue>>,
}

pub(super) struct Context {
    backend: Box<dyn Backend>,
    pub info: DeviceInfo,
    pub immediate: bool,
    fault: OnceLock<Error>,
    queues: Mutex<Queues>,
}

impl Context {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self {
            info: backend.info().clone(),
            immediate: backend.is_immediate(),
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
    fn note_failure(&self, error: Error) -> Error {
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

    /// Holds `later`'s next work until all that is now on `earlier` has run.
    pub fn order(&self, earlier: &Queue, later: &Queue) -> Result<()> {
        if std::ptr::eq(earlier, later) {
            return Ok(());
        }
        let mut marker = earlier.marker.lock();
        self.call(|backend| {
            let event = match *marker {
                Some(event) => event,
                None => *marker.insert(backend.create_event(EventKind::Order)?),
            };
            // SAFETY: queues and their markers live as long as the context.
            unsafe {
                backend.record(earlier.raw, event)?;
                backend.wait_for_event(later.raw, event)
            }
        })
    }

    pub fn synchronize(&self, queue: &Queue) -> Result<()> {
        // SAFETY: queues live as long as the context.
        self.call(|backend| unsafe { backend.synchronize(queue.raw) })?;
        queue.unconfirmed.lock().clear();
        Ok(())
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
            if let Some(event) = queue.marker.lock().take() {
                // SAFETY: the marker was this queue's alone.
                self.release("an event", |backend| unsafe { backend.destroy_event(event) });
            }
            // SAFETY: every stream and allocation keeps the context alive, so none is left.
            self.release("a stream", |backend| unsafe { backend.destroy_stream(queue.raw) });
        }
    }
}
