//! Device memory, and the streams that have used it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Device;
use super::context::Context;
use super::queue::{Queue, QueueSet};
use crate::backend::ALLOCATION_ALIGNMENT;
use crate::error::{Error, Result};

/// The queues whose work may still touch something.
pub(super) struct Users {
    writer: Arc<Queue>,
    /// Other queues that have read since, each already ordered after the write.
    readers: QueueSet,
}

impl Users {
    pub fn new(writer: Arc<Queue>) -> Self {
        Self { writer, readers: QueueSet::default() }
    }

    /// Whether `queue` can go ahead without waiting for another.
    #[inline]
    pub fn admit(&self, queue: &Arc<Queue>, writes: bool) -> bool {
        let is_writer = Arc::ptr_eq(&self.writer, queue);
        if writes {
            is_writer && self.readers.is_empty()
        } else {
            is_writer || self.readers.contains(queue)
        }
    }

    /// Orders `queue` after the uses that conflict with its own, and records that one.
    pub fn join(&mut self, context: &Context, queue: &Arc<Queue>, writes: bool) -> Result<()> {
        if self.admit(queue, writes) {
            return Ok(());
        }
        // Its graph would depend on work outside it, and the driver would void the capture.
        if context.is_captured(queue)? {
            return Err(Error::unsupported(
                "the stream's owner is capturing a graph, and a buffer was last used on another stream; run the \
                 op once on this one before the capture",
            ));
        }
        context.order(&self.writer, queue)?;
        if writes {
            self.readers.iter().try_for_each(|reader| context.order(reader, queue))?;
            *self = Self::new(queue.clone());
        } else {
            self.readers.insert(queue);
        }
        Ok(())
    }
}

/// Whose memory it is.
pub(super) enum Origin {
    /// From the device's pool.
    Pool { bytes: usize },
    /// Another library's, until a scope ends.
    Borrowed,
    /// Another library's, until the owner is dropped.
    Foreign { _owner: Box<dyn Send + Sync>, waits: bool },
}

/// One block of device memory. Dropping it frees the memory after all work that uses it.
pub(crate) struct Allocation {
    pub(super) device: Device,
    pub(super) address: usize,
    pub(super) origin: Origin,
    pub(super) users: Mutex<Users>,
}

impl Allocation {
    /// Memory of unspecified contents, usable in `queue`'s order.
    pub(super) fn new(device: &Device, queue: &Arc<Queue>, bytes: u128) -> Result<Arc<Self>> {
        let context = device.context();
        context.check_healthy()?;
        let capacity = device.info().memory_bytes;
        let too_large =
            |reason| Error::OutOfMemory { device: device.to_string(), requested: bytes, reason };
        let Some(bytes) = usize::try_from(bytes).ok().filter(|&bytes| bytes <= capacity) else {
            return Err(too_large(format!("it has {capacity} in all")));
        };
        // SAFETY: a stream has the queue, and the size is not zero.
        let allocate = || context.call(|backend| unsafe { backend.allocate(queue.raw, bytes) });
        let address = match if bytes == 0 { Ok(ALLOCATION_ALIGNMENT) } else { allocate() } {
            // Frees that are still queued, or idle pieces of the pool, may make the room.
            Err(Error::OutOfMemory { .. }) => match device.trim().and_then(|()| allocate()) {
                Err(Error::OutOfMemory { .. }) => {
                    device.trim()?;
                    let free = device.free_memory()?;
                    return Err(too_large(format!("{free} of its {capacity} are free")));
                }
                second_try => second_try?,
            },
            first_try => first_try?,
        };
        let users = Mutex::new(Users::new(queue.clone()));
        Ok(Arc::new(Self {
            device: device.clone(),
            address,
            origin: Origin::Pool { bytes },
            users,
        }))
    }

    /// It stands for memory at any addresses, which the slices of it hold.
    pub(super) fn foreign(device: &Device, queue: &Arc<Queue>, origin: Origin) -> Arc<Self> {
        let users = Mutex::new(Users::new(queue.clone()));
        Arc::new(Self { device: device.clone(), address: ALLOCATION_ALIGNMENT, origin, users })
    }

    /// Hands the memory to `queue` with no wait. All work that used it has run.
    pub(super) fn hand_over(&self, queue: &Arc<Queue>) {
        *self.users.lock() = Users::new(queue.clone());
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (context, Users { writer, readers }) = (self.device.context(), &*self.users.get_mut());
        let after_readers = || readers.iter().try_for_each(|reader| context.order(reader, writer));
        match self.origin {
            Origin::Pool { bytes: bytes @ 1.. } if context.settle(after_readers) => {
                // SAFETY: nothing can queue a new use, and the writer's queue now follows all the old.
                context.release("a buffer", |backend| unsafe {
                    writer.living(|queue| backend.free(queue.raw, self.address, bytes))
                });
            }
            // Work that has only been captured cannot be waited for.
            Origin::Foreign { waits: true, .. } if context.is_captured(writer) == Ok(true) => {}
            Origin::Foreign { waits: true, .. }
                if !context
                    .settle(|| after_readers().and_then(|()| context.synchronize(writer))) =>
            {
                std::mem::forget(std::mem::replace(&mut self.origin, Origin::Borrowed));
            }
            _ => {}
        }
    }
}
