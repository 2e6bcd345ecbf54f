//! Copies of the operands that a kernel cannot read where they lie.

pub mod pair;

use smallvec::SmallVec;

use crate::MAX_RANK;
use crate::ops::axes::PACK_BYTES;
use crate::ops::elementwise::{Cast, CastArgs};
use crate::prelude::*;

/// Without the repeats of matrices that are broadcast.
pub fn distinct<T: Element>(view: View<'_, T>) -> Result<View<'_, T>> {
    let repeated = (0..view.rank() - 2).filter(|&axis| view.strides()[axis] == 0);
    repeated.into_iter().try_fold(view, |view, axis| view.narrow(axis, ..1))
}

/// Whether each row is made of aligned packs, but for its end.
#[cfg(any(feature = "gemm", feature = "attention"))]
pub fn lies_in_packs<T: Storage>(view: &View<'_, T>) -> bool {
    let (pack_len, last) = (PACK_BYTES / size_of::<T>(), view.rank() - 1);
    let mut axes = view.shape().iter().zip(view.strides()).take(last);
    view.strides()[last] == 1
        && view.region().misalignment() == 0
        && axes.all(|(&len, stride)| len == 1 || stride.unsigned_abs().is_multiple_of(pack_len))
}

/// The view if its rows are whole, aligned packs, and else a copy in `room` whose rows are.
#[cfg(any(feature = "gemm", feature = "attention"))]
pub fn in_whole_packs<'a, T: Element>(
    stream: &Stream,
    view: View<'a, T>,
    room: &'a mut Option<Buffer<T>>,
) -> Result<View<'a, T>> {
    let ends_evenly = view.shape()[view.rank() - 1].is_multiple_of(PACK_BYTES / size_of::<T>());
    if ends_evenly && lies_in_packs(&view) {
        Ok(view)
    } else {
        zero_padded_copy(stream, view, room)
    }
}

/// A row-major copy in `room` whose rows start aligned. A matrix that is broadcast is copied once.
pub fn padded_copy<'a, T: Element, U: Element>(
    stream: &Stream,
    view: View<'_, T>,
    room: &'a mut Option<Buffer<U>>,
) -> Result<View<'a, U>> {
    widened_copy(stream, view, view.shape()[view.rank() - 1], room)
}

/// The same, with zeros after each row up to the end of its last pack.
pub fn zero_padded_copy<'a, T: Element>(
    stream: &Stream,
    view: View<'_, T>,
    room: &'a mut Option<Buffer<T>>,
) -> Result<View<'a, T>> {
    let width = view.shape()[view.rank() - 1].next_multiple_of(PACK_BYTES / size_of::<T>());
    widened_copy(stream, view, width, room)
}

fn widened_copy<'a, T: Element, U: Element>(
    stream: &Stream,
    view: View<'_, T>,
    width: usize,
    room: &'a mut Option<Buffer<U>>,
) -> Result<View<'a, U>> {
    let (source, cols) = (distinct(view)?, view.shape()[view.rank() - 1]);
    let padded = Padded::of::<U>(source.shape());
    let len = padded.len();
    let copy = room.insert(if width > cols { stream.zeros(len) } else { stream.scratch(len) }?);
    Cast::launch(stream, CastArgs::new(source, padded.target(copy, cols)?))?;
    padded.stand_in(copy, view.shape(), width)
}

/// The shape of a copy, with its padding.
struct Padded(SmallVec<[usize; MAX_RANK]>);

impl Padded {
    fn of<U>(shape: &[usize]) -> Self {
        let (mut padded, last) = (SmallVec::<[_; MAX_RANK]>::from_slice(shape), shape.len() - 1);
        // Rows that start on a cache line are faster to read, and long ones can afford it.
        let unit = if shape[last] >= 2048 / size_of::<U>() { 128 } else { PACK_BYTES };
        padded[last] = shape[last].next_multiple_of(unit / size_of::<U>());
        Self(padded)
    }

    fn len(&self) -> usize {
        self.0.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis))
    }

    fn target<'a, U: Element>(
        &self,
        copy: &'a mut Buffer<U>,
        cols: usize,
    ) -> Result<ViewMut<'a, U>> {
        copy.view_mut(&self.0)?.narrow(self.0.len() - 1, ..cols)
    }

    /// For a view of that shape, with rows of `width`.
    fn stand_in<'a, U: Element>(
        &self,
        copy: &'a Buffer<U>,
        shape: &[usize],
        width: usize,
    ) -> Result<View<'a, U>> {
        let last = shape.len() - 1;
        let shape =
            SmallVec::<[_; MAX_RANK]>::from_iter(shape[..last].iter().copied().chain([width]));
        copy.view(&self.0)?.narrow(last, ..width)?.broadcast(shape)
    }
}
