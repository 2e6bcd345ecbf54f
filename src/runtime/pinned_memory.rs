//! Pinned memory as its buffer and the graphs that copy it share it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::event::OwnedEvent;
use super::pinned::PinnedBytes;
use super::{Device, Stream};
use crate::backend::EventKind;
use crate::error::{Error, Result};

/// Dropping it waits for its copies.
pub(super) struct PinnedMemory {
    pub device: Device,
    bytes: PinnedBytes,
    /// The end of each copy that may be unfinished, and whether it writes this memory.
    copies: Mutex<Vec<(OwnedEvent, bool)>>,
    /// The captured copies that read it, and those that write it.
    captured: [AtomicUsize; 2],
}

impl PinnedMemory {
    pub fn new(device: &Device, bytes: PinnedBytes) -> Self {
        Self {
            device: device.clone(),
            bytes,
            copies: Mutex::default(),
            captured: Default::default(),
        }
    }

    pub fn address(&self) -> usize {
        self.bytes.address
    }

    /// Refuses a loan that a replay could break.
    pub fn refuse_if_captured(&self, writes: bool) -> Result<()> {
        let [readers, writers] =
            self.captured.each_ref().map(|count| count.load(Ordering::Acquire));
        if writers == 0 && (readers == 0 || !writes) {
            return Ok(());
        }
        Err(Error::unsupported(
            "a graph copies this buffer, and may be replayed meanwhile; use `read` and `write`",
        ))
    }

    /// Runs `access` after the copies that conflict with it, and before any other is queued.
    pub fn when_idle<R>(&self, writes: bool, access: impl FnOnce() -> R) -> Result<R> {
        let mut copies = self.copies.lock();
        copies
            .iter()
            .filter(|(_, wrote)| writes || *wrote)
            .try_for_each(|(end, _)| end.synchronize())?;
        copies.retain(|(_, wrote)| !writes && !wrote);
        Ok(access())
    }

    /// Queues work that copies each of these, after the copies that conflict with it. They are distinct, and in
    /// the order of their addresses, in which their locks are taken.
    pub fn around(
        uses: &[(&Arc<Self>, bool)],
        stream: &Stream,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut held = SmallVec::<[_; 2]>::new();
        for &(memory, writes) in uses {
            let mut copies = memory.copies.lock();
            copies.retain(|(end, _)| end.is_done() != Ok(true));
            copies
                .iter()
                .filter(|(_, wrote)| *wrote || writes)
                .try_for_each(|(end, _)| end.hold(stream))?;
            held.push((copies, OwnedEvent::new(&memory.device, EventKind::Order)?, writes));
        }
        let queued = queue().and_then(|()| {
            held.into_iter().try_for_each(|(mut copies, end, writes)| {
                end.record(stream).map(|()| copies.push((end, writes)))
            })
        });
        // With no event to wait for later, what has been queued has to finish now.
        queued.inspect_err(|_| {
            _ = stream
                .device()
                .context()
                .settle(|| stream.device().context().synchronize(stream.queue()))
        })
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        let copies = self.copies.get_mut();
        if !self
            .device
            .context()
            .settle(|| copies.iter().try_for_each(|(end, _)| end.synchronize()))
        {
            self.bytes.leak();
        }
    }
}

/// A captured copy's hold on the memory.
pub(super) struct PinnedUse {
    memory: Arc<PinnedMemory>,
    writes: bool,
}

impl PinnedUse {
    pub fn new(memory: &Arc<PinnedMemory>, writes: bool) -> Self {
        memory.captured[usize::from(writes)].fetch_add(1, Ordering::AcqRel);
        Self { memory: memory.clone(), writes }
    }

    /// As [`PinnedMemory::around`] takes them.
    pub fn distinct(all: &[Self]) -> SmallVec<[(&Arc<PinnedMemory>, bool); 2]> {
        let mut uses = SmallVec::<[_; 2]>::from_iter(all.iter().map(|it| (&it.memory, it.writes)));
        uses.sort_by_key(|&(memory, writes)| (memory.address(), !writes));
        uses.dedup_by_key(|(memory, _)| memory.address());
        uses
    }
}

impl Clone for PinnedUse {
    fn clone(&self) -> Self {
        Self::new(&self.memory, self.writes)
    }
}

impl Drop for PinnedUse {
    fn drop(&mut self) {
        self.memory.captured[usize::from(self.writes)].fetch_sub(1, Ordering::AcqRel);
    }
}
