//! The backward pass of softmax.

use std::marker::PhantomData;

use crate::Checked;
use crate::ops::checks::check_same_shape;
use crate::ops::{RowFn, Rowwise, RowwiseArgs};
use crate::prelude::*;

/// The gradient of [`Softmax`](crate::ops::Softmax), from its result: `dx = y · (dy - Σ y · dy)`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut dx = [0.0f32; 2];
/// SoftmaxBackward::run(SoftmaxBackwardArgs::new(&[0.5, 0.5], &[1.0, 3.0], &mut dx))?;
/// assert_eq!(dx, [-0.5, 0.5]);
/// # Ok::<(), Error>(())
/// ```
pub struct SoftmaxBackward<T>(PhantomData<fn() -> T>);

/// The arguments of [`SoftmaxBackward`].
#[derive(Debug, OpArgs)]
pub struct SoftmaxBackwardArgs<'a, T: Float> {
    y: View<'a, T>,
    dy: Option<View<'a, T>>,
    dx: ViewMut<'a, T>,
    is_log: bool,
    axis: Option<usize>,
}

impl<'a, T: Float> SoftmaxBackwardArgs<'a, T> {
    /// The three have one shape, whose last axis is the row.
    pub fn new(
        y: impl Into<View<'a, T>>,
        dy: impl Into<View<'a, T>>,
        dx: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { dy: Some(dy.into()), ..Self::in_place(y, dx) }
    }

    /// The results replace `dy`.
    pub fn in_place(y: impl Into<View<'a, T>>, dy: impl Into<ViewMut<'a, T>>) -> Self {
        Self { y: y.into(), dy: None, dx: dy.into(), is_log: false, axis: None }
    }

    /// For a `y` that is a log-softmax: `dx = dy - exp(y) · Σ dy`.
    pub fn log(self) -> Self {
        Self { is_log: true, ..self }
    }

    /// Takes the rows along this axis, and not along the last.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    fn rows(self) -> RowwiseArgs<'a, SoftmaxGradient<T>> {
        let args = match self.dy {
            Some(dy) => RowwiseArgs::new(self.is_log, dy, self.dx),
            None => RowwiseArgs::in_place(self.is_log, self.dx),
        };
        self.axis.into_iter().fold(args.second(self.y), RowwiseArgs::axis)
    }

    /// The same, for what launches nothing.
    fn with_rows<R>(&self, look: impl FnOnce(&RowwiseArgs<'a, SoftmaxGradient<T>>) -> R) -> R {
        // SAFETY: no kernel gets the twin.
        look(&Self { dx: unsafe { self.dx.twin() }, ..*self }.rows())
    }
}

impl<T: Float> Launch for SoftmaxBackward<T> {
    type Arguments<'a> = SoftmaxBackwardArgs<'a, T>;

    const VARIANTS: &'static [Variant] = Rowwise::<SoftmaxGradient<T>>::VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let y = ("y", args.y.shape());
        check_same_shape(("dy", args.dy.as_ref().map_or(args.dx.shape(), View::shape)), y)?;
        check_same_shape(("dx", args.dx.shape()), y)?;
        args.with_rows(Rowwise::check_arguments)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.with_rows(|rows| Rowwise::applies(variant, rows, device))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        Rowwise::launch_variant(stream, args.rows(), variant)
    }
}

#[functor(source = "device/ops/backward/softmax.hpp", T = [f32, f16, bf16, f64])]
struct SoftmaxGradient<T>;

// SAFETY: the functor reduces once and stores, and has no slices.
unsafe impl<T: Float> RowFn for SoftmaxGradient<T> {
    type Args<'a> = bool;
    type Element = T;

    const REDUCTIONS: u32 = 1;

    fn validate(_is_log: &bool, _rows: usize, _cols: usize) -> Result<()> {
        Ok(())
    }
}
