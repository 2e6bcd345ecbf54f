//! `y = min(max(x, low), high)`.

use std::marker::PhantomData;

use super::{Zip, ZipArgs, ZipFn};
use crate::Checked;
use crate::ops::checks::check_broadcast;
use crate::prelude::*;

/// `min(max(x, low), high)`, so `high` wins where the bounds cross; NaN if any of the three is.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut x = [-1.0f32, 0.5, 7.0];
/// Clamp::run(ClampArgs::in_place(&mut x, 0.0, 6.0))?;
/// assert_eq!(x, [0.0, 0.5, 6.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Clamp<T>(PhantomData<fn() -> T>);

/// The arguments of [`Clamp`].
#[derive(Debug, OpArgs)]
pub struct ClampArgs<'a, T: Element> {
    x: View<'a, T>,
    low: Operand<'a, T>,
    high: Operand<'a, T>,
    y: ViewMut<'a, T>,
}

impl<'a, T: Element> ClampArgs<'a, T> {
    /// The bounds are views or scalars. All inputs are broadcast to the shape of `y`.
    pub fn new(
        x: impl Into<View<'a, T>>,
        low: impl Into<Operand<'a, T>>,
        high: impl Into<Operand<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { x: x.into(), low: low.into(), high: high.into(), y: y.into() }
    }

    /// The results replace `x`.
    pub fn in_place(
        x: impl Into<ViewMut<'a, T>>,
        low: impl Into<Operand<'a, T>>,
        high: impl Into<Operand<'a, T>>,
    ) -> Self {
        let y = x.into();
        // SAFETY: a thread reads just the elements that it then writes.
        Self::new(unsafe { y.alias() }, low, high, y)
    }
}

impl<T: Element> Launch for Clamp<T> {
    type Arguments<'a> = ClampArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_broadcast("x", &args.x, args.y.layout())?;
        check_broadcast("low", &args.low, args.y.layout())?;
        check_broadcast("high", &args.high, args.y.layout())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (ClampArgs { x, low, high, y }, _) = checked.into_parts();
        Zip::<Between<T>>::launch(stream, ZipArgs::new((), (x, low, high), (y,)))
    }
}

#[functor(source = "device/ops/elementwise/clamp.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64])]
struct Between<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> ZipFn for Between<T> {
    type Args<'a> = ();
    type Inputs = (T, T, T);
    type Outputs = (T,);
}
