//! Layer normalization.

use std::marker::PhantomData;

use super::formula::RowFn;
use super::macros::{row_constructors, row_op, row_setters};
use super::operands::Operands;
use crate::ops::checks::{check_epsilon, check_one_each, nearest, nearest_epsilon};
use crate::prelude::*;

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias` over each row of floats.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0.0f32; 2];
/// LayerNorm::run(LayerNormArgs::new(&[1.0, 5.0], &mut y).bias(&[10.0, 20.0]).epsilon(0.0))?;
/// assert_eq!(y.map(f32::round), [9.0, 21.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct LayerNorm<T>(PhantomData<fn() -> T>);

/// The arguments of [`LayerNorm`].
#[derive(Debug, OpArgs)]
pub struct LayerNormArgs<'a, T: Float> {
    options: LayerNormOptions<'a, T, T::Wide>,
    operands: Operands<'a, T>,
}

impl<'a, T: Float> LayerNormArgs<'a, T> {
    row_constructors!();

    fn on(operands: Operands<'a, T>) -> Self {
        Self {
            options: LayerNormOptions {
                epsilon: nearest(1e-5),
                weight: None,
                bias: None,
                mean: None,
                inverse_deviation: None,
            },
            operands,
        }
    }

    /// Multiplies each column by its element.
    pub fn weight(mut self, weight: impl Into<Slice<'a, T>>) -> Self {
        self.options.weight = Some(weight.into());
        self
    }

    /// Then adds to each column its element.
    pub fn bias(mut self, bias: impl Into<Slice<'a, T>>) -> Self {
        self.options.bias = Some(bias.into());
        self
    }

    /// Sets what is added under the root. The default is 1e-5.
    pub fn epsilon(mut self, epsilon: f64) -> Self {
        self.options.epsilon = nearest_epsilon(epsilon);
        self
    }

    /// Also stores the mean for each row, in row-major order.
    pub fn mean(mut self, values: impl Into<SliceMut<'a, T::Wide>>) -> Self {
        self.options.mean = Some(values.into());
        self
    }

    /// Also stores `1 / sqrt(variance + epsilon)` for each row, in row-major order.
    pub fn inverse_deviation(mut self, values: impl Into<SliceMut<'a, T::Wide>>) -> Self {
        self.options.inverse_deviation = Some(values.into());
        self
    }

    row_setters!(T);
}

row_op!(LayerNorm, LayerNormArgs, LayerNormRow);

#[derive(Debug, KernelArgs)]
struct LayerNormOptions<'a, T: Element, S: Float> {
    epsilon: S,
    weight: Option<Slice<'a, T>>,
    bias: Option<Slice<'a, T>>,
    mean: Option<SliceMut<'a, S>>,
    inverse_deviation: Option<SliceMut<'a, S>>,
}

#[functor(
    source = "device/ops/norm/layer_norm.hpp",
    functor = "LayerNorm",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)]
)]
struct LayerNormRow<T, S>;

// SAFETY: the functor reduces twice, refines and stores, and `validate` checks each slice's length.
unsafe impl<T: Float, S: Float> RowFn for LayerNormRow<T, S> {
    type Args<'a> = LayerNormOptions<'a, T, S>;
    type Element = T;

    const REDUCTIONS: u32 = 2;

    fn validate(options: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        check_epsilon(options.epsilon)?;
        check_one_each("weight", options.weight.as_ref().map(Slice::len), cols, "columns")?;
        check_one_each("bias", options.bias.as_ref().map(Slice::len), cols, "columns")?;
        check_one_each("mean", options.mean.as_ref().map(SliceMut::len), rows, "rows")?;
        check_one_each(
            "inverse_deviation",
            options.inverse_deviation.as_ref().map(SliceMut::len),
            rows,
            "rows",
        )
    }
}
