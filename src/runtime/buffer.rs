//! Owned device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::DeviceCopy;
use super::allocation::Allocation;
use super::device_copy::takes_any_bits;
use super::region::Place;
use super::{Device, Slice, SliceMut, Stream, View, ViewMut, graph_scratch};
use crate::backend::ALLOCATION_ALIGNMENT;
use crate::error::Result;

/// Elements in a device's memory.
///
/// Any stream of that device may use it, and uses are ordered as the borrows were. It can be
/// dropped at any time, on any thread: the memory returns to the pool after the work that uses it.
pub struct Buffer<T> {
    pub(super) allocation: Arc<Allocation>,
    len: usize,
    elements: PhantomData<fn() -> T>,
}

impl Stream {
    /// A buffer of `len` zeros. One that is made in a capture is also zeroed by each replay.
    pub fn zeros<T: DeviceCopy>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(len)?;
        self.zero(buffer.as_slice_mut().region())?;
        if self.recording.is_some() {
            // It may outlive the capture, and be read before any replay.
            self.zero_at_once(&buffer.allocation, len * size_of::<T>())?;
        }
        Ok(buffer)
    }

    /// A buffer with unspecified contents, for an output or an op's scratch memory. It comes from
    /// the stream-ordered pool, so taking one for each launch is cheap. A checked device reports a
    /// read of an element that nothing wrote. One of `bool` is made as by [`zeros`](Self::zeros).
    pub fn scratch<T: DeviceCopy>(&self, len: usize) -> Result<Buffer<T>> {
        if takes_any_bits::<T>() { self.allocate(len) } else { self.zeros(len) }
    }

    fn allocate<T: DeviceCopy>(&self, len: usize) -> Result<Buffer<T>> {
        const { assert!(align_of::<T>() <= ALLOCATION_ALIGNMENT && size_of::<T>() > 0) };
        let bytes = len as u128 * size_of::<T>() as u128;
        let allocation = match (&self.recording, usize::try_from(bytes)) {
            (Some(recording), Ok(bytes @ 1..)) => graph_scratch::take(self, recording, bytes)?,
            _ => Allocation::new(self.device(), self.queue(), bytes)?,
        };
        Ok(Buffer { allocation, len, elements: PhantomData })
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.allocation.device
    }

    /// All of it, as an input.
    #[inline]
    pub fn as_slice(&self) -> Slice<'_, T> {
        let place = Place::new(Some(&self.allocation), self.allocation.address);
        Slice::new(place, self.len)
    }

    /// All of it, as an output.
    #[inline]
    pub fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut::exclusive(self.as_slice())
    }

    /// A part of it, as an input.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// A part of it, as an output.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.as_slice_mut().slice_mut(range)
    }

    /// All of it, as a row-major input of this shape.
    pub fn view(&self, shape: impl AsRef<[usize]>) -> Result<View<'_, T>> {
        self.as_slice().view(shape)
    }

    /// All of it, as a row-major output of this shape.
    pub fn view_mut(&mut self, shape: impl AsRef<[usize]>) -> Result<ViewMut<'_, T>> {
        self.as_slice_mut().view_mut(shape)
    }

    /// See [`Slice::view_strided`].
    pub fn view_strided(
        &self,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<View<'_, T>> {
        self.as_slice().view_strided(shape, strides)
    }

    /// See [`SliceMut::view_strided_mut`].
    pub fn view_strided_mut(
        &mut self,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<ViewMut<'_, T>> {
        self.as_slice_mut().view_strided_mut(shape, strides)
    }
}

impl<'a, T: DeviceCopy> From<&'a Buffer<T>> for Slice<'a, T> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.as_slice()
    }
}

impl<'a, T: DeviceCopy> From<&'a mut Buffer<T>> for SliceMut<'a, T> {
    #[inline]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.as_slice_mut()
    }
}

impl<T: DeviceCopy> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).field("on", self.device()).finish()
    }
}
