//! From narrow codes and their scales to floats.

use std::marker::PhantomData;

use super::code::{self, Code};
use super::grain::{Grain, as_matrix};
use super::strips;
use crate::Checked;
use crate::prelude::*;

/// `y = q * scale`, for `y` of `f32`, `f16` or `bf16`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0.0f32; 3];
/// Dequantize::run(DequantizeArgs::new(&[1i8, -2, 3], &[0.5, 10.0], Grain::Block(1, 2), &mut y))?;
/// assert_eq!(y, [0.5, -1.0, 30.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Dequantize<Q, T>(PhantomData<fn() -> (Q, T)>);

/// The arguments of [`Dequantize`].
#[derive(Debug, OpArgs)]
pub struct DequantizeArgs<'a, Q: Code, T: Float> {
    q: View<'a, Q>,
    scales: View<'a, f32>,
    grain: Grain,
    y: ViewMut<'a, T>,
}

impl<'a, Q: Code, T: Float> DequantizeArgs<'a, Q, T> {
    /// The scales have the [`Grain::shape`] of `y`.
    pub fn new(
        q: impl Into<View<'a, Q>>,
        scales: impl Into<View<'a, f32>>,
        grain: Grain,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { q: q.into(), scales: scales.into(), grain, y: y.into() }
    }

    /// Gives the scales as a matrix.
    fn check(&self) -> Result<View<'a, f32>> {
        let matrix = as_matrix("y", self.y.shape())?;
        code::check_shape::<Q>(self.q.shape(), ("y", self.y.shape()))?;
        self.scales.reshape(&self.grain.check(("scales", self.scales.shape()), 1, matrix)?[1..])
    }
}

impl<Q: Code, T: Float> Launch for Dequantize<Q, T> {
    type Arguments<'a> = DequantizeArgs<'a, Q, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check().map(drop)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, _) = checked.into_parts();
        let (scales, DequantizeArgs { q, grain, y, .. }) = (args.check()?, args);
        strips::dequantize(stream, (Q::TYPE, q.reinterpret()?), (grain, scales), y)
    }
}
