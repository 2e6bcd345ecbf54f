//! Borrowed runs of elements.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::DeviceCopy;
use super::region::{Extent, Place, Region, checked_range};
use super::{Tagger, View};
use crate::error::Result;

/// Consecutive elements that an op reads: part of a [`Buffer`](super::Buffer), or host data for
/// [`run`](crate::Launch::run). In C++ it is `tilekit::Slice<T>`.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(super) place: Place<'a>,
    pub(super) len: usize,
    borrow: PhantomData<&'a [T]>,
}

/// Consecutive elements that an op may read and write, borrowed exclusively. In C++ it is
/// `tilekit::SliceMut<T>`.
pub struct SliceMut<'a, T> {
    pub(super) inner: Slice<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: DeviceCopy> Slice<'a, T> {
    pub(super) fn new(place: Place<'a>, len: usize) -> Self {
        Self { place, len, borrow: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The largest power of two, up to 256, that divides the first element's address on the device.
    pub fn alignment(&self) -> usize {
        1 << (self.place.address | crate::backend::ALLOCATION_ALIGNMENT).trailing_zeros()
    }

    /// A part of it.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = checked_range(range, self.len)?;
        Ok(Self::new(self.place.offset::<T>(range.start as isize), range.len()))
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        let extent = Extent::Line(self.len);
        Region::new::<T>(self.place, extent)
    }

    /// See [`View::reinterpret`].
    pub fn reinterpret<U: bytemuck::Pod>(self) -> Result<Slice<'a, U>> {
        View::from(self).reinterpret::<U>().map(|view| Slice::new(view.place, self.len))
    }

    /// The same memory as bytes, for one kernel that serves several types.
    pub fn into_bytes(self) -> Slice<'a, u8> {
        Slice::new(self.place, self.len * size_of::<T>())
    }
}

impl<'a, T: DeviceCopy> SliceMut<'a, T> {
    /// The caller holds the only borrow of these elements.
    pub(crate) fn exclusive(inner: Slice<'a, T>) -> Self {
        Self { inner, borrow: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.inner.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// See [`Slice::alignment`].
    pub fn alignment(&self) -> usize {
        self.inner.alignment()
    }

    /// The same elements, for reading.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.inner
    }

    /// A shorter borrow, so that one output can serve several launches.
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut::exclusive(self.inner)
    }

    /// A part of it.
    pub fn slice_mut(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.inner.slice(range).map(Self::exclusive)
    }

    /// The elements before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        let (front, back) = (self.inner.slice(..middle)?, self.inner.slice(middle..)?);
        Ok((Self::exclusive(front), Self::exclusive(back)))
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'a> {
        Region { writable: true, ..self.inner.region() }
    }

    pub(crate) fn tag(&mut self, tagger: Tagger) {
        tagger.apply(&mut self.inner.place);
    }

    /// See [`View::reinterpret`].
    ///
    /// # Safety
    /// Each element is left a value of `T`, as any bits are unless that is `bool`.
    pub unsafe fn reinterpret<U: bytemuck::Pod>(self) -> Result<SliceMut<'a, U>> {
        self.inner.reinterpret().map(SliceMut::exclusive)
    }

    /// An input that is this very output, for an op in place.
    ///
    /// # Safety
    /// It goes only to kernels in which the write of an element comes after every read of it.
    pub unsafe fn alias(&self) -> Slice<'a, T> {
        self.inner
    }

    /// See [`Slice::into_bytes`].
    pub fn into_bytes(self) -> SliceMut<'a, u8>
    where
        T: bytemuck::Pod,
    {
        SliceMut::exclusive(self.inner.into_bytes())
    }
}

impl<'a, T: DeviceCopy> From<&'a [T]> for Slice<'a, T> {
    fn from(host: &'a [T]) -> Self {
        Self::new(Place::new(None, host.as_ptr().expose_provenance()), host.len())
    }
}

impl<'a, T: DeviceCopy> From<&'a mut [T]> for SliceMut<'a, T> {
    fn from(host: &'a mut [T]) -> Self {
        let place = Place::new(None, host.as_mut_ptr().expose_provenance());
        Self::exclusive(Slice::new(place, host.len()))
    }
}

impl<'a, T: DeviceCopy> From<&'a Vec<T>> for Slice<'a, T> {
    fn from(host: &'a Vec<T>) -> Self {
        host.as_slice().into()
    }
}

impl<'a, T: DeviceCopy> From<&'a mut Vec<T>> for SliceMut<'a, T> {
    fn from(host: &'a mut Vec<T>) -> Self {
        host.as_mut_slice().into()
    }
}

impl<'a, T: DeviceCopy, const N: usize> From<&'a [T; N]> for Slice<'a, T> {
    fn from(host: &'a [T; N]) -> Self {
        host.as_slice().into()
    }
}

impl<'a, T: DeviceCopy, const N: usize> From<&'a mut [T; N]> for SliceMut<'a, T> {
    fn from(host: &'a mut [T; N]) -> Self {
        host.as_mut_slice().into()
    }
}

impl<'a, T: DeviceCopy> From<&'a SliceMut<'_, T>> for Slice<'a, T> {
    fn from(slice: &'a SliceMut<'_, T>) -> Self {
        slice.as_slice()
    }
}

impl<'a, T: DeviceCopy> From<&'a mut SliceMut<'_, T>> for SliceMut<'a, T> {
    fn from(slice: &'a mut SliceMut<'_, T>) -> Self {
        slice.reborrow()
    }
}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slice").field("len", &self.len).field("on", &self.place.describe()).finish()
    }
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SliceMut").field(&self.inner).finish()
    }
}
