//! Views that are outputs.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::DeviceCopy;
use super::{Region, Slice, SliceMut, Tagger, View};
use crate::error::Result;
use crate::layout::Layout;

/// A [`View`] that an op may write, borrowed exclusively. No two of its indices name one element.
/// In C++ it is `tilekit::ViewMut<T>`.
pub struct ViewMut<'a, T> {
    inner: View<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: DeviceCopy> SliceMut<'a, T> {
    /// All the elements, as a row-major array of this shape.
    pub fn view_mut(self, shape: impl AsRef<[usize]>) -> Result<ViewMut<'a, T>> {
        self.inner.view(shape).map(ViewMut::exclusive)
    }

    /// As [`Slice::view_strided`]. Each stride must step over all that the smaller ones reach.
    pub fn view_strided_mut(
        self,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<ViewMut<'a, T>> {
        let view = self.inner.view_strided(shape, strides)?;
        view.layout.check_distinct("strides", "is")?;
        Ok(ViewMut::exclusive(view))
    }
}

impl<'a, T: DeviceCopy> ViewMut<'a, T> {
    /// The caller holds the only borrow of these elements, and no two of them are one.
    pub(crate) fn exclusive(inner: View<'a, T>) -> Self {
        Self { inner, borrow: PhantomData }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.inner.shape()
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        self.inner.strides()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.inner.rank()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.inner.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.inner.is_empty()
    }

    /// The same elements, for reading.
    pub fn as_view(&self) -> View<'_, T> {
        self.inner
    }

    /// A shorter borrow, so that one output can serve several launches.
    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut::exclusive(self.inner)
    }

    /// See [`View::to_slice`].
    pub fn into_slice(self) -> Option<SliceMut<'a, T>> {
        self.inner.to_slice().map(SliceMut::exclusive)
    }

    /// See [`View::t`].
    pub fn t(self) -> Self {
        Self::exclusive(self.inner.t())
    }

    /// See [`View::permute`].
    pub fn permute(self, order: impl AsRef<[usize]>) -> Result<Self> {
        self.inner.permute(order).map(Self::exclusive)
    }

    /// See [`View::narrow`].
    pub fn narrow(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.inner.narrow(axis, range).map(Self::exclusive)
    }

    /// The elements before `middle` along one axis, and the rest.
    pub fn split_at(self, axis: usize, middle: usize) -> Result<(Self, Self)> {
        let whole = self.inner.sharing_gaps();
        let (front, back) = (whole.narrow(axis, ..middle)?, whole.narrow(axis, middle..)?);
        Ok((Self::exclusive(front), Self::exclusive(back)))
    }

    /// See [`View::flip`].
    pub fn flip(self, axis: usize) -> Result<Self> {
        self.inner.flip(axis).map(Self::exclusive)
    }

    /// See [`View::reshape`].
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.inner.reshape(shape).map(Self::exclusive)
    }

    /// An input that is this very output, for an op in place.
    ///
    /// # Safety
    /// It goes only to kernels that get it with the same layout as this view, and in which the
    /// write of an element comes after every read of it.
    pub unsafe fn alias(&self) -> View<'a, T> {
        self.inner
    }

    /// An empty slice on the same device, for scratch memory that a launch does not need.
    pub fn empty_slice<S: DeviceCopy>(&self) -> SliceMut<'a, S> {
        SliceMut::exclusive(Slice::new(self.inner.place, 0))
    }

    /// This very output again, for a kernel that has two ways to write it.
    ///
    /// # Safety
    /// Both go to one launch, in which no element is used through both without an order.
    pub unsafe fn twin(&self) -> Self {
        Self::exclusive(self.inner)
    }

    /// See [`View::rearranged`].
    ///
    /// # Safety
    /// The layout names only elements of this view, and none twice.
    pub unsafe fn rearranged(self, layout: Layout) -> Result<Self> {
        debug_assert!(!layout.may_overlap());
        // SAFETY: the caller's promise.
        unsafe { self.inner.rearranged(layout) }.map(Self::exclusive)
    }

    /// The shape and the strides.
    pub fn layout(&self) -> &Layout {
        self.inner.layout()
    }

    /// Its memory, with no type.
    #[inline]
    pub fn region(&self) -> Region<'_> {
        Region { writable: true, ..self.inner.region() }
    }

    pub(crate) fn tag(&mut self, tagger: Tagger) {
        tagger.apply(&mut self.inner.place);
    }

    /// See [`View::span`].
    ///
    /// # Safety
    /// Only the view's elements are touched through it.
    pub unsafe fn span(self) -> SliceMut<'a, T> {
        // SAFETY: the caller's promise.
        SliceMut::exclusive(unsafe { self.inner.span() })
    }

    /// The [`span`](Self::span) as bytes, for one kernel that serves several types.
    ///
    /// # Safety
    /// Only the view's elements are touched through it, and each is left a value of `T`.
    pub unsafe fn span_bytes(self) -> SliceMut<'a, u8> {
        // SAFETY: the caller's promise.
        SliceMut::exclusive(unsafe { self.inner.span() }.into_bytes())
    }

    /// See [`View::reinterpret`].
    ///
    /// # Safety
    /// Each element is left a value of `T`, as any bits are unless that is `bool`.
    pub unsafe fn reinterpret<U: bytemuck::Pod>(self) -> Result<ViewMut<'a, U>> {
        self.inner.reinterpret().map(ViewMut::exclusive)
    }
}

/// Anything that is a slice is a view with one axis.
impl<'a, T: DeviceCopy, S: Into<SliceMut<'a, T>>> From<S> for ViewMut<'a, T> {
    fn from(slice: S) -> Self {
        Self::exclusive(slice.into().inner.into())
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.inner).finish()
    }
}
