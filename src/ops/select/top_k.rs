//! The greatest or least few of each line.

use std::marker::PhantomData;

use super::keys::{KeyOrder, Ordering};
use super::packed::axis_last;
use super::sort::{LINES, RADIX};
use super::{lines, radix};
use crate::Checked;
use crate::ops::checks::{check_same_but, check_same_shape, checked_axis};
use crate::ops::{Cast, CastArgs};
use crate::prelude::*;

/// The `k` greatest elements along an axis, the greatest first, and their indices.
///
/// It is the start of what [`Sort`](super::Sort) gives: ties go to the lowest index, and a NaN is
/// greater than any number.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (mut y, mut indices) = ([0; 2], [0; 2]);
/// TopK::run(TopKArgs::new(&[1, 3, 3, 3, 9], &mut y).indices(&mut indices))?;
/// assert_eq!((y, indices), ([9, 3], [4, 1]));
/// # Ok::<(), Error>(())
/// ```
pub struct TopK<T>(PhantomData<fn() -> T>);

/// The arguments of [`TopK`].
#[derive(Debug, OpArgs)]
pub struct TopKArgs<'a, T: Storage> {
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    indices: Option<ViewMut<'a, i64>>,
    axis: Option<usize>,
    smallest: bool,
}

impl<'a, T: Storage> TopKArgs<'a, T> {
    /// `y` has the shape of `x`, but the length `k` for the last axis.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { x: x.into(), y: y.into(), indices: None, axis: None, smallest: false }
    }

    /// Also writes where along the axis each came from.
    pub fn indices(self, indices: impl Into<ViewMut<'a, i64>>) -> Self {
        Self { indices: Some(indices.into()), ..self }
    }

    /// Along this axis, in place of the last.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// The least, and the least first.
    pub fn smallest(self) -> Self {
        Self { smallest: true, ..self }
    }

    /// Gives the axis, its length and `k`.
    fn check(&self) -> Result<[usize; 3]> {
        let (x, y) = (self.x.shape(), self.y.shape());
        let axis = checked_axis(self.axis, x)?;
        check_same_but(axis, ("y", y), ("x", x))?;
        if y[axis] > x[axis] {
            let problem = format!("asks for {}, but axis {axis} of `x` has {}", y[axis], x[axis]);
            return Err(Error::invalid_argument("y", problem));
        }
        if let Some(indices) = &self.indices {
            check_same_shape(("indices", indices.shape()), ("y", y))?;
        }
        Ok([axis, x[axis], y[axis]])
    }
}

impl<T: Storage> Launch for TopK<T> {
    type Arguments<'a> = TopKArgs<'a, T>;

    const VARIANTS: &'static [Variant] = &[LINES, RADIX];

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check().map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, _device: &Device) -> bool {
        args.check().is_ok_and(|[_, len, k]| match variant {
            LINES => lines::takes(len, k),
            _ => radix::takes(len, args.x.len()),
        })
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let ([axis, _, k], TopKArgs { x, y, indices, smallest, .. }) = (args.check()?, args);
        if y.is_empty() {
            return Ok(());
        }
        let order = KeyOrder::new::<T>(!smallest, None);
        let work = Ordering { order, axis, k, x, y: Some(y), indices };
        with_word!(T, Word => {
            // SAFETY: keys are only moved.
            let work = unsafe { work.in_words::<Word>() }?;
            if variant == LINES { lines::enqueue(stream, work) } else { by_sorting(stream, work) }
        })
    }
}

fn by_sorting<W: Element>(stream: &Stream, work: Ordering<'_, W>) -> Result<()> {
    let (len, Ordering { order, axis, k, x, y, indices }) = (work.len(), work);
    let (axes, axis) = (&axis_last(axis, x.rank()), x.rank() - 1);
    let x = x.permute(axes)?;
    let mut keys = stream.scratch::<W>(x.len())?;
    let mut places = indices.as_ref().map(|_| stream.scratch::<i64>(x.len())).transpose()?;
    let all_indices = places.as_mut().map(|it| it.view_mut(x.shape())).transpose()?;
    let all = Ordering {
        order,
        axis,
        k: len,
        x,
        y: Some(keys.view_mut(x.shape())?),
        indices: all_indices,
    };
    radix::enqueue::<W, u32>(stream, all, None, radix::PORTION)?;
    if let Some(y) = y {
        Cast::launch(
            stream,
            CastArgs::new(keys.view(x.shape())?.narrow(axis, ..k)?, y.permute(axes)?),
        )?;
    }
    places.zip(indices).map_or(Ok(()), |(places, indices)| {
        let first = places.view(x.shape())?.narrow(axis, ..k)?;
        Cast::launch(stream, CastArgs::new(first, indices.permute(axes)?))
    })
}
