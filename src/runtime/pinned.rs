//! Page-locked host memory, which a GPU copies from and to while the host goes on.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::DeviceCopy;
use super::context::Context;
use super::pinned_memory::{PinnedMemory, PinnedUse};
use super::recording::Command;
use super::region::{Region, checked_range};
use super::{Device, Slice, SliceMut, Stream, Submission};
use crate::backend::{ALLOCATION_ALIGNMENT, ArgName, Direction};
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
///
/// A graph that has captured a copy may be replayed at any time. While it lives, use [`read`](Self::read) and
/// [`write`](Self::write), which lend nothing.
pub struct PinnedBuffer<T> {
    memory: Arc<PinnedMemory>,
    len: usize,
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
        Ok(PinnedBuffer {
            memory: Arc::new(PinnedMemory::new(self, bytes)),
            len,
            elements: PhantomData,
        })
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

    /// The elements, once the copies into the buffer have run. It is an error if a graph writes them.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.memory.refuse_if_captured(false).map_err(|error| error.in_op("as_slice"))?;
        // SAFETY: the memory is initialised, and a new copy into it needs `&mut self`.
        self.memory
            .when_idle(false, || unsafe { std::slice::from_raw_parts(self.element(0), self.len) })
    }

    /// The elements, once all copies from and into the buffer have run. It is an error if a graph uses them.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.memory.refuse_if_captured(true).map_err(|error| error.in_op("as_mut_slice"))?;
        // SAFETY: the memory is initialised, no copy is queued, and a new one needs a borrow.
        self.memory.when_idle(true, || unsafe {
            std::slice::from_raw_parts_mut(self.element(0), self.len)
        })
    }

    /// Some of the elements, once the copies into the buffer have run.
    pub fn read(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let range = checked_range(range, self.len).map_err(|error| error.in_op("read"))?;
        let elements = || {
            // SAFETY: the range is initialised, and no copy writes it meanwhile.
            unsafe { std::slice::from_raw_parts(self.element(range.start), range.len()) }.to_vec()
        };
        self.memory.when_idle(false, elements)
    }

    /// Sets the elements from `first` on, once all copies from and into the buffer have run.
    pub fn write(&mut self, first: usize, elements: &[T]) -> Result<()> {
        checked_range(first..first.saturating_add(elements.len()), self.len)
            .map_err(|error| error.in_op("write"))?;
        // SAFETY: the range is this buffer's, and no copy uses it meanwhile.
        let set = || unsafe {
            self.element(first).copy_from_nonoverlapping(elements.as_ptr(), elements.len())
        };
        self.memory.when_idle(true, set)
    }

    fn element(&self, index: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.memory.address() + index * size_of::<T>())
    }

    /// Queues a copy between a range of this buffer and `remote`: into it if that is writable.
    fn transfer(
        &self,
        stream: &Stream,
        range: impl RangeBounds<usize>,
        remote: Region<'_>,
    ) -> Result<()> {
        stream.refuse_in_foreign_capture("a pinned copy")?;
        let (here, there) = ("source", "destination");
        let (here, there) = if remote.writable { (here, there) } else { (there, here) };
        if self.memory.device != *stream.device() {
            let problem =
                format!("is pinned for {}, not for {}", self.memory.device, stream.device());
            return Err(Error::invalid_argument(here, problem));
        }
        let range = checked_range(range, self.len)?;
        Error::check_same_len((here, range.len()), (there, remote.len()))?;
        let mut submission = Submission::new(stream);
        let device_address = submission.add(ArgName::named(there), remote)?;
        let host_address = self.element(range.start).addr();
        let (direction, to, from) = match remote.writable {
            true => (Direction::ToDevice, device_address, host_address),
            false => (Direction::ToHost, host_address, device_address),
        };
        if range.is_empty() {
            return Ok(());
        }

        let (copy, writes) = (
            Command::Copy { direction, to, from, bytes: range.len() * size_of::<T>() },
            !remote.writable,
        );
        // SAFETY: both ranges are in bounds, and this memory waits for the copy before it is read or freed.
        let issue = || unsafe { submission.issue(copy) };
        let Some(recording) = &stream.recording else {
            return PinnedMemory::around(&[(&self.memory, writes)], stream, issue);
        };
        recording.lock().pinned.push(PinnedUse::new(&self.memory, writes));
        issue()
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

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer")
            .field("len", &self.len)
            .field("for", &self.memory.device)
            .finish()
    }
}
