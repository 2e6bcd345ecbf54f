//! Elements of a table, each by an index of its own.

use std::marker::PhantomData;

use super::indices;
use crate::Checked;
use crate::ops::axes::Axes;
use crate::ops::checks::{check_broadcast, check_same_but, checked_axis};
use crate::prelude::*;

/// `y[…, i, …] = x[…, indices[…, i, …], …]`, as PyTorch's `gather`.
///
/// A bad index is never followed, gives a zero, and is reported as by [`Gather`](super::Gather).
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, indices, mut y) = ([1, 2, 3, 4, 5, 6], [2, 0], [0; 2]);
/// let args = GatherElementsArgs::new(x.view([2, 3])?, indices.view([2, 1])?, y.view_mut([2, 1])?);
/// GatherElements::run(args)?;
/// assert_eq!(y, [3, 4]);
/// # Ok::<(), Error>(())
/// ```
pub struct GatherElements<T, I>(PhantomData<fn() -> (T, I)>);

/// The arguments of [`GatherElements`].
#[derive(Debug, OpArgs)]
pub struct GatherElementsArgs<'a, T: Storage, I: Element> {
    x: View<'a, T>,
    indices: View<'a, I>,
    y: ViewMut<'a, T>,
    axis: Option<usize>,
    bad_count: Option<SliceMut<'a, i64>>,
}

impl<'a, T: Storage, I: Element> GatherElementsArgs<'a, T, I> {
    /// `y` has the shape of `x` but for the last axis, and `indices` is broadcast to it.
    pub fn new(
        x: impl Into<View<'a, T>>,
        indices: impl Into<View<'a, I>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { x: x.into(), indices: indices.into(), y: y.into(), axis: None, bad_count: None }
    }

    /// The axis that is indexed, in place of the last.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// See [`GatherArgs::bad_count`](super::GatherArgs::bad_count). One that is broadcast counts once.
    pub fn bad_count(self, count: impl Into<SliceMut<'a, i64>>) -> Self {
        Self { bad_count: Some(count.into()), ..self }
    }
}

impl<T: Storage, I: Element> Launch for GatherElements<T, I> {
    type Arguments<'a> = GatherElementsArgs<'a, T, I>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        indices::check::<I>(args.bad_count.as_ref())?;
        let axis = checked_axis(args.axis, args.x.shape())?;
        check_same_but(axis, ("y", args.y.shape()), ("x", args.x.shape()))?;
        check_broadcast("indices", &args.indices, args.y.layout())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (GatherElementsArgs { x, indices, y, axis, bad_count }, _) = checked.into_parts();
        let axis = checked_axis(axis, x.shape())?;
        let len = x.shape()[axis];
        let extent = || format!("axis {axis} of `x` has {len} elements");
        indices::reporting(stream, (indices, bad_count), (len, extent), |bad_count| {
            enqueue(stream, (x, axis), indices, y, bad_count)
        })
    }
}

/// The shapes have been checked.
pub(super) fn enqueue<T: Storage, I: Element>(
    stream: &Stream,
    (x, axis): (View<'_, T>, usize),
    indices: View<'_, I>,
    y: ViewMut<'_, T>,
    bad_count: SliceMut<'_, i64>,
) -> Result<()> {
    if y.is_empty() {
        return Ok(());
    }
    let (len, indices) = (x.shape()[axis], indices.broadcast(y.shape())?);
    let axes = Axes::new(y.shape(), [y.strides(), indices.strides(), x.strides()]);
    let (axes, axis) = indices::around(axes, axis);
    let mut of_x = axes.clone();
    of_x.0[axis].len = len;
    let (y, indices, x) = (axes.view_mut(0, y)?, axes.view(1, indices)?, of_x.view(2, x)?);
    let (axis, limit) = (axis as u32, indices::limit::<I>(len));
    with_word!(T, Word => with_word!(I, Index in [u32, u32, u32, u64] => {
        // SAFETY: each element gets the bits of one of `x`, or zeros.
        let (x, y) = (x.reinterpret()?, unsafe { y.reinterpret() }?);
        let args = PickArgs { axis, limit, bad_count, y, indices: indices.reinterpret()?, x };
        Pick::<Word, Index>::launch(stream, args)
    }))
}

#[derive(KernelArgs)]
struct PickArgs<'a, T: Element, I: Element> {
    axis: u32,
    limit: usize,
    bad_count: SliceMut<'a, i64>,
    y: ViewMut<'a, T>,
    indices: View<'a, I>,
    x: View<'a, T>,
}

#[kernel(source = "device/ops/elementwise/gather_elements.hpp", T = [u8, u16, u32, u64], I = [u32, u64], max_threads = 256)]
struct Pick<T, I>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape but for the axis of `x`, which
// is at least as long as the limit. An index is tested before it is followed.
unsafe impl<T: Element, I: Element> TiledKernel for Pick<T, I> {
    type Args<'a> = PickArgs<'a, T, I>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.y.len().div_ceil(block.x as usize), block))
    }
}
