//! Copies that reorder axes.

use std::marker::PhantomData;

use super::boxes::{self, BOXES, Boxes};
use super::operands::{ELEMENT_TILES, FEW, LINES, TILES};
use super::{cast, skeleton};
use crate::Checked;
use crate::MAX_RANK;
use crate::ops::checks::inapplicable;
use crate::prelude::*;

/// For each multiprocessor. Up to so many, the time is that of a block, and a box's is less than a patch's.
const BRIEF_ELEMENTS: usize = 12_288;

/// Copies `x` with its last two axes swapped.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, mut y) = ([1, 2, 3, 4, 5, 6], [0; 6]);
/// Transpose::run(TransposeArgs::new(x.view([2, 3])?, y.view_mut([3, 2])?))?;
/// assert_eq!(y, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), Error>(())
/// ```
pub struct Transpose<T>(PhantomData<fn() -> T>);

/// The arguments of [`Transpose`].
#[derive(Debug, OpArgs)]
pub struct TransposeArgs<'a, T: Storage> {
    x: View<'a, T>,
    y: ViewMut<'a, T>,
}

impl<'a, T: Storage> TransposeArgs<'a, T> {
    /// `y` has the shape of `x.t()`.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { x: x.into(), y: y.into() }
    }

    fn source(&self) -> Result<View<'a, T>> {
        if self.x.rank() < 2 {
            let problem = format!("is {:?}; it needs at least 2 axes", self.x.shape());
            return Err(Error::invalid_argument("x", problem));
        }
        Ok(self.x.t())
    }
}

/// Copies `x` with its axes in another order.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, mut y) = ([1, 2, 3, 4, 5, 6], [0; 6]);
/// Permute::run(PermuteArgs::new(x.view([1, 2, 3])?, [2, 0, 1], y.view_mut([3, 1, 2])?))?;
/// assert_eq!(y, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), Error>(())
/// ```
pub struct Permute<T>(PhantomData<fn() -> T>);

/// The arguments of [`Permute`].
#[derive(Debug, OpArgs)]
pub struct PermuteArgs<'a, T: Storage> {
    x: View<'a, T>,
    order: [usize; MAX_RANK],
    order_len: usize,
    y: ViewMut<'a, T>,
}

impl<'a, T: Storage> PermuteArgs<'a, T> {
    /// Axis `i` of `y` is axis `order[i]` of `x`.
    pub fn new(
        x: impl Into<View<'a, T>>,
        order: impl AsRef<[usize]>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let given = order.as_ref();
        let order = std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(0));
        Self { x: x.into(), order, order_len: given.len(), y: y.into() }
    }

    fn source(&self) -> Result<View<'a, T>> {
        let too_long = || {
            let problem = format!("has {} axes; the limit is {MAX_RANK}", self.order_len);
            Error::invalid_argument("order", problem)
        };
        self.x.permute(self.order.get(..self.order_len).ok_or_else(too_long)?)
    }
}

macro_rules! reordering {
    ($op:ident, $args:ident) => {
        impl<T: Storage> Launch for $op<T> {
            type Arguments<'a> = $args<'a, T>;

            const VARIANTS: &'static [Variant] = &[TILES, ELEMENT_TILES, LINES, FEW, BOXES];

            fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
                check_shape(args.x.shape(), args.source()?.shape(), args.y.shape())
            }

            fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
                args.source().is_ok_and(|x| match variant {
                    BOXES => Boxes::new(&x, &args.y.as_view()).is_some(),
                    _ => skeleton::applies(variant, &x, &args.y, device),
                })
            }

            fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
                prefers(args.source().ok()?, &args.y, device)
            }

            enqueue_through_launch!();

            fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
                let (args, variant) = checked.into_parts();
                enqueue(stream, args.source()?, args.y, variant)
            }
        }
    };
}

reordering!(Transpose, TransposeArgs);
reordering!(Permute, PermuteArgs);

fn prefers<T: Storage>(x: View<'_, T>, y: &ViewMut<'_, T>, device: &Device) -> Option<Variant> {
    let (usual, y) = (skeleton::prefers(&x, y, device), y.as_view());
    let is_brief = y.len() <= BRIEF_ELEMENTS * device.info().multiprocessors as usize;
    // A CPU's barriers are slow.
    let is_better = usual != Some(FEW)
        && !device.info().is_plain_cpu()
        && x.shape() == y.shape()
        && !y.is_empty()
        && (boxes::are_needed(&x, &y) || is_brief && skeleton::takes_patches(&x, &y, device))
        && Boxes::new(&x, &y).is_some();
    if is_better { Some(BOXES) } else { usual }
}

fn enqueue<T: Storage>(
    stream: &Stream,
    x: View<'_, T>,
    y: ViewMut<'_, T>,
    variant: Variant,
) -> Result<()> {
    if variant != BOXES {
        return cast::copy(stream, x, y, variant);
    }
    let boxes = Boxes::new(&x, &y.as_view());
    boxes.ok_or_else(|| inapplicable(variant))?.enqueue(stream, x, y)
}

fn check_shape(x: &[usize], reordered: &[usize], y: &[usize]) -> Result<()> {
    if y == reordered {
        return Ok(());
    }
    Err(Error::invalid_argument(
        "y",
        format!("is {y:?}, but `x` is {x:?}, so it must be {reordered:?}"),
    ))
}
