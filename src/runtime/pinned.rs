//! Page-locked host memory, which a GPU copies from and to while the host goes on.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use parking_lot::Mutex;

use super::DeviceCopy;
use super::context::Context;
use super::event::OwnedEvent;
use super::region::{Region, checked_range};
use super::{Device, Slice, SliceMut, Stream, Submission};
use crate::backend::{ALLOCATION_ALIGNMENT, ArgName, Direction, EventKind};
use crate::error::{Error, Result};

/// Page-locked bytes of unspecified contents. The owner waits for its copies before dropping it.
pub(super) struct PinnedBytes {
    context: Arc<Context>,
    pub address: usize,
    len: usize,
}

impl PinnedBytes {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let address = match len {
            0 => ALLOCATION_ALIGNMENT,
            _ => device.context().call(|backend| backend.allocate_pinned(len))?,
        };
        Ok(Self { context: device.0.context.clone(), address, len })
    }

    /// Gives the memory up for good, as a copy may still be using it.
    pub fn leak(&mut self) {
        self.len = 0;
    }
}

impl Drop for PinnedBytes {
    fn drop(&mut self) {
        if self.len != 0 {
            // SAFETY: the owner has waited for the copies.
            self.context.release("pinned memory", |backend| unsafe {
                backend.free_pinned(self.address, self.len)
            });
        }
    }
}

/// Host memory for [`Stream::write_pinned`] and [`Stream::read_pinned`], which return at once.
///
/// The buffer tracks its queued copies. Looking at the elements, or dropping it, waits for them.
pub struct PinnedBuffer<T> {
    device: Device,
    bytes: PinnedBytes,
    len: usize,
    /// The end of each copy that may be unfinished, and whether it writes this buffer.
    copies: Mutex<Vec<(OwnedEvent, bool)>>,
    elements: PhantomData<T>,
}

impl Device {
    /// `len` zeros in page-locked host memory. Making one is slow, so reuse it.
    pub fn pinned<T: DeviceCopy>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        const { assert!(align_of::<T>() <= ALLOCATION_ALIGNMENT && size_of::<T>() > 0) };
        let requested = len as u128 * size_of::<T>() as u128;
        let capacity = crate::backend::host_memory_bytes();
        if requested > capacity as u128 {
            return Err(Error::host_is_full(requested, format!("it has {capacity} in all")));
        }
        let bytes = PinnedBytes::new(self, requested as usize)?;
        // SAFETY: the memory is new, and that long.
        unsafe { std::ptr::with_exposed_provenance_mut::<T>(bytes.address).write_bytes(0, len) };
        let (device, copies) = (self.clone(), Mutex::default());
        Ok(PinnedBuffer { device, bytes, len, copies, elements: PhantomData })
    }
}

impl<T: DeviceCopy> PinnedBuffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements, once the copies into the buffer have run.
    pub fn as_slice(&self) -> Result<&[T]> {
        let copies = self.copies.lock();
        copies.iter().filter(|(_, writes)| *writes).try_for_each(|(end, _)| end.synchronize())?;
        let elements = std::ptr::with_exposed_provenance(self.bytes.address);
        // SAFETY: the memory is initialised, and a new copy into it needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(elements, self.len) })
    }

    /// The elements, once all copies from and into the buffer have run.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let copies = self.copies.get_mut();
        copies.iter().try_for_each(|(end, _)| end.synchronize())?;
        copies.clear();
        let elements = std::ptr::with_exposed_provenance_mut(self.bytes.address);
        // SAFETY: the memory is initialised, no copy is queued, and a new one needs a borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(elements, self.len) })
    }

    /// Queues a copy between a range of this buffer and `remote`: into it if that is writable.
    fn transfer(
        &self,
        stream: &Stream,
        range: impl RangeBounds<usize>,
        remote: Region<'_>,
    ) -> Result<()> {
        stream.refuse_in_capture("a pinned copy")?;
        let (here, there) = ("source", "destination");
        let (here, there) = if remote.writable { (here, there) } else { (there, here) };
        if self.device != *stream.device() {
            let problem = format!("is pinned for {}, not for {}", self.device, stream.device());
            return Err(Error::invalid_argument(here, problem));
        }
        let range = checked_range(range, self.len)?;
        Error::check_same_len((here, range.len()), (there, remote.len()))?;
        let mut submission = Submission::new(stream);
        let device_address = submission.add(ArgName::named(there), remote)?;
        let host_address = self.bytes.address + range.start * size_of::<T>();
        let (direction, to, from) = match remote.writable {
            true => (Direction::ToDevice, device_address, host_address),
            false => (Direction::ToHost, host_address, device_address),
        };
        if range.is_empty() {
            return Ok(());
        }

        let (context, writes_here) = (self.device.context(), !remote.writable);
        let mut copies = self.copies.lock();
        copies.retain(|(end, _)| end.is_done() != Ok(true));
        for (end, _) in copies.iter().filter(|(_, wrote)| *wrote || writes_here) {
            end.hold(stream)?;
        }
        let end = OwnedEvent::new(&self.device, EventKind::Order)?;
        let bytes = range.len() * size_of::<T>();
        submission.ordered(|| {
            // SAFETY: both ranges are in bounds; this buffer waits for `end` before it is read or freed.
            context.call(|backend| unsafe {
                backend.copy(stream.queue().raw, direction, to, from, bytes)
            })
        })?;
        // With no event to wait for later, the copy has to finish now.
        end.record(stream).inspect_err(|_| _ = context.settle(|| stream.synchronize()))?;
        copies.push((end, writes_here));
        Ok(())
    }
}

impl Stream {
    /// Queues a copy of a range of `source` to the device, and returns at once.
    pub fn write_pinned<'a, T: DeviceCopy>(
        &self,
        destination: impl Into<SliceMut<'a, T>>,
        source: &PinnedBuffer<T>,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let copied = source.transfer(self, range, destination.into().region());
        copied.map_err(|error| error.in_op("write_pinned"))
    }

    /// Queues a copy from the device into a range of `destination`, and returns at once.
    pub fn read_pinned<'a, T: DeviceCopy>(
        &self,
        destination: &mut PinnedBuffer<T>,
        range: impl RangeBounds<usize>,
        source: impl Into<Slice<'a, T>>,
    ) -> Result<()> {
        let copied = destination.transfer(self, range, source.into().region());
        copied.map_err(|error| error.in_op("read_pinned"))
    }
}

impl<T> Drop for PinnedBuffer<T> {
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

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).field("for", &self.device).finish()
    }
}
