//! Row-major stand-ins for views, for kernels that take slices.

use crate::MAX_RANK;
use crate::ops::{Cast, CastArgs, Fill, FillArgs};
use crate::prelude::*;

/// The order that moves one axis to the end.
pub fn axis_last(axis: usize, rank: usize) -> impl AsRef<[usize]> {
    let others = (0..rank).filter(|&other| other != axis);
    smallvec::SmallVec::<[usize; MAX_RANK]>::from_iter(others.chain([axis]))
}

/// The elements in row-major order: where they lie, or else as a copy in `room`.
pub fn input<'a, T: Storage>(
    stream: &Stream,
    view: View<'a, T>,
    room: &'a mut Option<Buffer<T>>,
) -> Result<Slice<'a, T>> {
    if let Some(slice) = view.to_slice() {
        return Ok(slice);
    }
    let copy = room.insert(stream.scratch(view.len())?);
    Cast::launch(stream, CastArgs::new(view, copy.view_mut(view.shape())?))?;
    Ok(copy.as_slice())
}

/// Has `write` fill an output, if there is one, in row-major order.
pub fn output<T: Storage>(
    stream: &Stream,
    view: Option<ViewMut<'_, T>>,
    write: impl FnOnce(Option<SliceMut<'_, T>>) -> Result<()>,
) -> Result<()> {
    let Some(mut view) = view else { return write(None) };
    if let Some(slice) = view.reborrow().into_slice() {
        return write(Some(slice));
    }
    let mut copy = stream.scratch(view.len())?;
    write(Some(copy.as_slice_mut()))?;
    Cast::launch(stream, CastArgs::new(copy.view(view.shape())?, view))
}

/// The same for an output of which `write` may leave some as it is. An absent one is empty.
pub fn updated<T: Storage>(
    stream: &Stream,
    view: Option<ViewMut<'_, T>>,
    write: impl FnOnce(SliceMut<'_, T>) -> Result<()>,
) -> Result<()> {
    let Some(mut view) = view else { return write(stream.scratch(0)?.as_slice_mut()) };
    if let Some(slice) = view.reborrow().into_slice() {
        return write(slice);
    }
    let mut copy = stream.scratch(view.len())?;
    stream.copy(&mut copy, view.as_view())?;
    write(copy.as_slice_mut())?;
    stream.copy(view, &copy)
}

/// Zeros, by a kernel: the next can start behind it, so it is sooner done than the driver's fill.
pub fn cleared<T: Storage>(stream: &Stream, len: usize) -> Result<Buffer<T>> {
    let mut words = stream.scratch(len)?;
    Fill::launch(stream, FillArgs::new(T::default(), &mut words))?;
    Ok(words)
}
