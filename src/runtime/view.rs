//! Borrowed elements with a shape and strides.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::DeviceCopy;
use super::Slice;
use super::region::{Extent, Place, Region, checked_range};
use crate::error::{Error, Result};
use crate::layout::Layout;

/// Elements that an op reads, with a shape of up to 8 axes and a signed stride for each, counted in
/// elements. In C++ it is `tilekit::View<T>`.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(super) place: Place<'a>,
    pub(crate) layout: Layout,
    shares_gaps: bool,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: DeviceCopy> Slice<'a, T> {
    /// All the elements, as a row-major array of this shape.
    pub fn view(self, shape: impl AsRef<[usize]>) -> Result<View<'a, T>> {
        View::from(self).reshape(shape)
    }

    /// Some of the elements, at these strides. The one with the lowest address is the slice's first.
    pub fn view_strided(
        self,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<View<'a, T>> {
        let layout = Layout::strided(shape.as_ref(), strides.as_ref())?;
        let span = layout.span();
        if span.len() > self.len {
            let problem = format!(
                "is {:?}, so {layout} spans {} elements, but there are {}",
                layout.strides(),
                span.len(),
                self.len
            );
            return Err(Error::invalid_argument("strides", problem));
        }
        Ok(View::from(self).with((-span.start, layout)))
    }
}

impl<'a, T: DeviceCopy> View<'a, T> {
    pub(super) fn new(place: Place<'a>, layout: Layout) -> Self {
        Self { place, layout, shares_gaps: false, borrow: PhantomData }
    }

    /// # Safety
    /// The elements, but not the gaps between them, are host memory that is borrowed for `'a`.
    #[cfg(feature = "ndarray")]
    pub(crate) unsafe fn of_host(origin: *const T, layout: Layout) -> Self {
        let place = Place::new(None, origin.expose_provenance());
        Self::new(place, layout).sharing_gaps()
    }

    /// For a view between whose elements another's may lie.
    pub(super) fn sharing_gaps(self) -> Self {
        Self { shares_gaps: true, ..self }
    }

    fn with(self, (offset, layout): (isize, Layout)) -> Self {
        Self { place: self.place.offset::<T>(offset), layout, ..self }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements as a slice, if they lie in row-major order with no gaps.
    pub fn to_slice(self) -> Option<Slice<'a, T>> {
        self.layout.is_packed().then(|| Slice::new(self.place, self.len()))
    }

    /// Swaps the last two axes. A view with fewer is unchanged.
    pub fn t(self) -> Self {
        self.with((0, self.layout.transposed()))
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this view.
    pub fn permute(self, order: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.with((0, self.layout.permuted(order.as_ref())?)))
    }

    /// Keeps a range of one axis.
    pub fn narrow(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = checked_range(range, self.layout.axis_len(axis)?)?;
        Ok(self.with(self.layout.narrowed(axis, range)))
    }

    /// Reverses one axis.
    pub fn flip(self, axis: usize) -> Result<Self> {
        Ok(self.with(self.layout.flipped(axis)?))
    }

    /// Repeats axes of length 1, and adds leading ones, by NumPy's rule.
    pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.with((0, self.layout.broadcast(shape.as_ref())?)))
    }

    /// The same elements in another shape. Any axis can be split, but axes can be joined only if
    /// one stride leads through them.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let layout = Layout::packed(shape.as_ref())?;
        let problem = if layout.len() != self.len() {
            format!(
                "is {layout}, which holds {} elements, but there are {}",
                layout.len(),
                self.len()
            )
        } else if let Some(layout) = self.layout.reshaped(layout) {
            return Ok(self.with((0, layout)));
        } else {
            format!("cannot change at the strides {:?}; copy the view first", self.strides())
        };
        Err(Error::invalid_argument("shape", problem))
    }

    /// The same bits as another type of that size and alignment, for one kernel that serves both.
    pub fn reinterpret<U: bytemuck::Pod>(self) -> Result<View<'a, U>> {
        if std::alloc::Layout::new::<T>() != std::alloc::Layout::new::<U>() {
            let [from, to] = [std::any::type_name::<T>(), std::any::type_name::<U>()];
            let problem = format!("is `{to}`, whose size or alignment is not that of `{from}`");
            return Err(Error::invalid_argument("U", problem));
        }
        let Self { place, layout, shares_gaps, .. } = self;
        Ok(View { place, layout, shares_gaps, borrow: PhantomData })
    }

    /// The view with its axes reordered, joined or split. The element at index zero stays.
    ///
    /// # Safety
    /// The layout names only elements of this view: the gaps between them may be another's.
    pub unsafe fn rearranged(self, layout: Layout) -> Result<Self> {
        let (old, new) = (self.layout.span(), layout.span());
        if !new.is_empty() && (new.start < old.start || new.end > old.end) {
            return Err(Error::invalid_argument("strides", "reach outside the view"));
        }
        Ok(self.with((0, layout)))
    }

    /// Whether `other` is this view's memory, cut short along any axes.
    pub fn starts_with(&self, other: &Self) -> bool {
        let owner = |view: &Self| view.place.owner.map(std::sync::Arc::as_ptr);
        let lens = self.shape().iter().zip(other.shape());
        let mut axes = lens.zip(self.strides().iter().zip(other.strides()));
        (owner(self), self.place.address, self.rank())
            == (owner(other), other.place.address, other.rank())
            && axes.all(|((own, len), (step, stride))| len <= own && (*len <= 1 || step == stride))
    }

    /// The shape and the strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Its memory, with no type.
    #[inline]
    pub fn region(&self) -> Region<'_> {
        let extent = Extent::Strided(&self.layout);
        Region { shares_gaps: self.shares_gaps, ..Region::new::<T>(self.place, extent) }
    }

    /// Everything from the lowest element to the highest, for a kernel that takes its own strides.
    ///
    /// # Safety
    /// Only the view's elements are read through it: the gaps may be another's.
    pub unsafe fn span(self) -> Slice<'a, T> {
        let span = self.layout.span();
        Slice::new(self.place.offset::<T>(span.start), span.len())
    }
}

/// Anything that is a slice is a view with one axis.
impl<'a, T: DeviceCopy, S: Into<Slice<'a, T>>> From<S> for View<'a, T> {
    fn from(slice: S) -> Self {
        let slice = slice.into();
        Self::new(slice.place, Layout::line(slice.len))
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("shape", &self.layout.shape())
            .field("strides", &self.layout.strides())
            .field("on", &self.place.describe())
            .finish()
    }
}
