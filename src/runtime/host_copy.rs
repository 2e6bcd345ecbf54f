//! Copies between ordinary host memory and a device.
//!
//! A driver moves pageable memory through one thread's `memcpy`. Large copies here go through a
//! small pinned area instead, filled or drained by several threads while the bus moves the rest.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::DeviceCopy;
use super::event::OwnedEvent;
use super::pinned::PinnedBytes;
use super::region::Region;
use super::{Buffer, Device, Pending, Slice, Stream, Submission};
use crate::backend::{ArgName, Direction, EventKind};
use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 2 << 20;
/// With two chunks each, the area is at most 48 MiB.
const MAX_THREADS: usize = 12;
/// Below this, starting threads costs more than it saves.
const STAGED_FROM_BYTES: usize = 4 * CHUNK_BYTES;

/// One thread's two chunks: the bus moves one while the thread works on the other.
struct Lane {
    memory: PinnedBytes,
    moved: [OwnedEvent; 2],
}

/// A device's pinned area. It grows on demand, and no copy is queued on it between transfers.
#[derive(Default)]
pub(super) struct StagingArea(Vec<Lane>);

impl StagingArea {
    fn lanes(&mut self, device: &Device, count: usize) -> Result<&[Lane]> {
        while self.0.len() < count {
            let event = || OwnedEvent::new(device, EventKind::Order);
            let memory = PinnedBytes::new(device, 2 * CHUNK_BYTES)?;
            self.0.push(Lane { memory, moved: [event()?, event()?] });
        }
        Ok(&self.0[..count])
    }
}

/// One copy between valid ranges of `bytes` bytes.
struct Transfer<'a> {
    stream: &'a Stream,
    direction: Direction,
    host: usize,
    device: usize,
    bytes: usize,
    next_offset: AtomicUsize,
}

impl Transfer<'_> {
    /// Queues the bus copy between `host` and the device range at `offset`.
    fn enqueue(&self, host: usize, offset: usize, bytes: usize) -> Result<()> {
        let (to, from) = match self.direction {
            Direction::ToDevice => (self.device + offset, host),
            _ => (host, self.device + offset),
        };
        // SAFETY: both ranges are valid, and the transfer waits for the stream before it ends.
        self.stream.device().context().call(|backend| unsafe {
            backend.copy(self.stream.queue().raw, self.direction, to, from, bytes)
        })
    }

    /// Unlike `Stream::synchronize`, it works if another thread has begun a capture meanwhile.
    fn wait(&self) -> Result<()> {
        self.stream.device().context().synchronize(self.stream.queue())
    }

    fn staged(&self) -> Result<()> {
        // Earlier work would otherwise keep the area from other streams.
        self.wait()?;
        let device = self.stream.device();
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let threads = MAX_THREADS.min(*CORES).min(self.bytes / CHUNK_BYTES / 2);
        let mut area = device.0.staging.lock();
        let (own, others) = area.lanes(device, threads)?.split_at(1);
        let copied = std::thread::scope(|scope| {
            // Chunks go to whoever asks, so a thread that cannot start costs only time.
            let spawn =
                |lane| std::thread::Builder::new().spawn_scoped(scope, move || self.work(lane));
            let workers: Vec<_> = others.iter().flat_map(spawn).collect();
            workers.into_iter().fold(self.work(&own[0]), |copied, worker| {
                copied.and(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        });
        let finished = self.wait();
        if finished.is_err() && !device.context().settle(|| self.wait()) {
            area.0.drain(..).for_each(|mut lane| lane.memory.leak());
        }
        copied.and(finished)
    }

    fn work(&self, lane: &Lane) -> Result<()> {
        let memcpy = |to: usize, from: usize, bytes| {
            let from = std::ptr::with_exposed_provenance::<u8>(from);
            // SAFETY: one side is this thread's idle chunk, the other its piece of the host range.
            unsafe { from.copy_to_nonoverlapping(std::ptr::with_exposed_provenance_mut(to), bytes) }
        };
        let chunk = |side: usize| lane.memory.address + side * CHUNK_BYTES;
        let mut on_the_bus = None;
        for side in [0, 1].into_iter().cycle() {
            let offset = self.next_offset.fetch_add(CHUNK_BYTES, Ordering::Relaxed);
            let bytes = self.bytes.saturating_sub(offset).min(CHUNK_BYTES);
            if bytes != 0 {
                if self.direction == Direction::ToDevice {
                    memcpy(chunk(side), self.host + offset, bytes);
                }
                self.enqueue(chunk(side), offset, bytes)?;
                lane.moved[side].record(self.stream)?;
            }
            if let Some((offset, bytes)) = on_the_bus.replace((offset, bytes)) {
                lane.moved[1 - side].synchronize()?;
                if self.direction == Direction::ToHost {
                    memcpy(self.host + offset, chunk(1 - side), bytes);
                }
            }
            if bytes == 0 {
                break;
            }
        }
        Ok(())
    }
}

impl Stream {
    /// Copies between a packed region and the host, and waits: into the region if it is writable.
    ///
    /// # Safety
    /// `host` is as many bytes as the region, which this call may read, and write if the region is
    /// not writable.
    pub(crate) unsafe fn copy_with_host(&self, region: Region<'_>, host: usize) -> Result<()> {
        self.refuse_in_capture("a copy to or from the host")?;
        let (name, direction) = match region.writable {
            true => ("destination", Direction::ToDevice),
            false => ("source", Direction::ToHost),
        };
        let mut submission = Submission::new(self);
        let device = submission.add(ArgName::named(name), region)?;
        let (context, bytes) = (self.device().context(), region.bytes().len());
        let next_offset = AtomicUsize::new(0);
        let transfer = Transfer { stream: self, direction, host, device, bytes, next_offset };
        if bytes == 0 {
            return self.synchronize();
        }
        if context.immediate {
            return submission.ordered(|| transfer.enqueue(host, 0, bytes));
        }
        // The copy ends within the borrow, so it need not hold up other threads' submissions.
        submission.ordered(|| Ok(()))?;
        if bytes >= STAGED_FROM_BYTES {
            return transfer.staged();
        }
        transfer.enqueue(host, 0, bytes)?;
        transfer.wait().inspect_err(|_| _ = context.settle(|| transfer.wait()))
    }

    pub(crate) fn download_packed<T: DeviceCopy>(&self, source: Slice<'_, T>) -> Result<Vec<T>> {
        let mut host = Vec::<T>::new();
        host.try_reserve_exact(source.len()).map_err(|error| {
            Error::host_is_full(source.len() as u128 * size_of::<T>() as u128, error)
        })?;
        // SAFETY: the capacity is the source's length, and the copy fills it with values of `T`.
        unsafe {
            self.copy_with_host(source.region(), host.as_mut_ptr().expose_provenance())?;
            host.set_len(source.len());
        }
        Ok(host)
    }

    /// Downloads a buffer that only this stream has used, without waiting for its later work.
    pub(crate) fn download_owned<T: DeviceCopy + Send>(
        &self,
        owned: Result<Buffer<T>>,
    ) -> Pending<Vec<T>> {
        let written = owned.as_ref().map_err(Error::clone).and_then(|_| self.record());
        Pending::after(written, move || {
            let owned = owned?;
            let stream = owned.device().stream()?;
            owned.allocation.hand_over(stream.queue());
            stream.download_packed(owned.as_slice())
        })
    }
}
