//! Normalization by the root mean square.

use std::marker::PhantomData;

use super::formula::RowFn;
use super::macros::{row_constructors, row_op, row_setters};
use super::operands::Operands;
use crate::ops::checks::{check_epsilon, check_one_each, nearest, nearest_epsilon};
use crate::prelude::*;

/// `x / sqrt(mean(x²) + epsilon) * weight` over each row of floats.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0.0f32; 2];
/// RmsNorm::run(RmsNormArgs::new(&[-4.0, 4.0], &mut y).weight(&[2.0, 3.0]))?;
/// assert_eq!(y.map(f32::round), [-2.0, 3.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct RmsNorm<T>(PhantomData<fn() -> T>);

/// The arguments of [`RmsNorm`].
#[derive(Debug, OpArgs)]
pub struct RmsNormArgs<'a, T: Float> {
    options: RmsNormOptions<'a, T, T::Wide>,
    operands: Operands<'a, T>,
}

impl<'a, T: Float> RmsNormArgs<'a, T> {
    row_constructors!();

    fn on(operands: Operands<'a, T>) -> Self {
        Self {
            options: RmsNormOptions { epsilon: nearest(1e-6), weight: None, inverse_rms: None },
            operands,
        }
    }

    /// Multiplies each column by its element.
    pub fn weight(mut self, weight: impl Into<Slice<'a, T>>) -> Self {
        self.options.weight = Some(weight.into());
        self
    }

    /// Sets what is added under the root. The default is 1e-6.
    pub fn epsilon(mut self, epsilon: f64) -> Self {
        self.options.epsilon = nearest_epsilon(epsilon);
        self
    }

    /// Also stores `1 / sqrt(mean(x²) + epsilon)` for each row, in row-major order.
    pub fn inverse_rms(mut self, values: impl Into<SliceMut<'a, T::Wide>>) -> Self {
        self.options.inverse_rms = Some(values.into());
        self
    }

    row_setters!(T);
}

row_op!(RmsNorm, RmsNormArgs, RmsNormRow);

#[derive(Debug, KernelArgs)]
struct RmsNormOptions<'a, T: Element, S: Float> {
    epsilon: S,
    weight: Option<Slice<'a, T>>,
    inverse_rms: Option<SliceMut<'a, S>>,
}

#[functor(
    source = "device/ops/norm/rms_norm.hpp",
    functor = "RmsNorm",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)]
)]
struct RmsNormRow<T, S>;

// SAFETY: the functor reduces once, refines and stores, and `validate` checks each slice's length.
unsafe impl<T: Float, S: Float> RowFn for RmsNormRow<T, S> {
    type Args<'a> = RmsNormOptions<'a, T, S>;
    type Element = T;

    const REDUCTIONS: u32 = 1;

    fn validate(options: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        check_epsilon(options.epsilon)?;
        check_one_each("weight", options.weight.as_ref().map(Slice::len), cols, "columns")?;
        check_one_each("inverse_rms", options.inverse_rms.as_ref().map(SliceMut::len), rows, "rows")
    }
}
