//! Borrowed memory with its element type erased.

use std::any::TypeId;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use super::Device;
use super::allocation::Allocation;
use super::tag::Tag;
use super::tiled::Role;
use crate::error::{Error, Result};
use crate::layout::Layout;

/// Where a slice or view starts.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    /// `None` for the host's ordinary memory.
    pub owner: Option<&'a Arc<Allocation>>,
    pub address: usize,
    /// That of the only stream that takes it, if there is such a one.
    pub tag: Option<Tag>,
}

impl<'a> Place<'a> {
    #[inline]
    pub fn new(owner: Option<&'a Arc<Allocation>>, address: usize) -> Self {
        Self { owner, address, tag: None }
    }

    pub fn offset<T>(self, elements: isize) -> Self {
        Self {
            address: self.address.wrapping_add_signed(elements * size_of::<T>() as isize),
            ..self
        }
    }

    pub fn describe(&self) -> &str {
        self.owner.map_or("host", |owner| &owner.device.info().id)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Extent<'a> {
    Line(usize),
    Strided(&'a Layout),
}

/// The memory of one slice or view, with no type and no way to touch it.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(super) place: Place<'a>,
    pub(super) extent: Extent<'a>,
    pub(crate) element_size: usize,
    #[cfg_attr(not(feature = "tune"), expect(dead_code))]
    pub(crate) element_type: fn() -> TypeId,
    pub(crate) writable: bool,
    /// Whether the host memory between its elements may be another's.
    pub(super) shares_gaps: bool,
    /// If it is a [`Tiled`](super::Tiled), or one of its kin.
    pub(crate) role: Option<Role>,
}

impl<'a> Region<'a> {
    /// One that is only read.
    #[inline]
    pub(super) fn new<T: 'static>(place: Place<'a>, extent: Extent<'a>) -> Self {
        let (element_size, element_type) = (size_of::<T>(), TypeId::of::<T> as _);
        Self {
            place,
            extent,
            element_size,
            element_type,
            writable: false,
            shares_gaps: false,
            role: None,
        }
    }

    /// The bytes of an element.
    #[inline]
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    /// Whether it is an output.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        match self.extent {
            Extent::Line(len) => len,
            Extent::Strided(layout) => layout.len(),
        }
    }

    /// A slice has one axis.
    #[inline]
    pub fn layout(&self) -> Layout {
        match self.extent {
            Extent::Line(len) => Layout::line(len),
            Extent::Strided(layout) => *layout,
        }
    }

    /// How many bytes the element at index zero lies past a multiple of 16.
    pub fn misalignment(&self) -> usize {
        self.place.address % 16
    }

    /// The device that holds it; `None` for host memory.
    pub(crate) fn device(&self) -> Option<&'a Device> {
        self.place.owner.map(|owner| &owner.device)
    }

    /// The addresses from its lowest byte to one past its highest.
    pub(crate) fn bytes(&self) -> Range<usize> {
        let span = self.layout().span();
        let at =
            |offset| self.place.address.wrapping_add_signed(offset * self.element_size as isize);
        at(span.start)..at(span.end)
    }
}

/// Resolves a caller's range against a length.
pub(super) fn checked_range(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        let problem = format!("is {start}..{end}, which does not lie within 0..{len}");
        return Err(Error::invalid_argument("range", problem));
    }
    Ok(start as usize..end as usize)
}
