//! Softmax and its logarithm.

use std::marker::PhantomData;

use super::formula::RowFn;
use super::macros::{row_constructors, row_op, row_setters};
use super::operands::Operands;
use crate::ops::checks::check_one_each;
use crate::prelude::*;

/// `exp(x) / sum(exp(x))` over each row of floats, or its logarithm.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0.0f32; 3];
/// Softmax::run(SoftmaxArgs::new(&[7.0, f32::NEG_INFINITY, 7.0], &mut y))?;
/// assert_eq!(y, [0.5, 0.0, 0.5]);
/// # Ok::<(), Error>(())
/// ```
pub struct Softmax<T>(PhantomData<fn() -> T>);

/// The arguments of [`Softmax`].
#[derive(Debug, OpArgs)]
pub struct SoftmaxArgs<'a, T: Float> {
    options: SoftmaxOptions<'a, T::Wide>,
    operands: Operands<'a, T>,
}

impl<'a, T: Float> SoftmaxArgs<'a, T> {
    row_constructors!();

    fn on(operands: Operands<'a, T>) -> Self {
        Self { options: SoftmaxOptions { log: false, log_sum_exp: None }, operands }
    }

    /// Gives the logarithm: `x - log(sum(exp(x)))`.
    pub fn log(mut self) -> Self {
        self.options.log = true;
        self
    }

    /// Also stores `log(sum(exp(x)))` for each row, in row-major order.
    pub fn log_sum_exp(mut self, values: impl Into<SliceMut<'a, T::Wide>>) -> Self {
        self.options.log_sum_exp = Some(values.into());
        self
    }

    row_setters!(T);
}

row_op!(Softmax, SoftmaxArgs, SoftmaxRow);

#[derive(Debug, KernelArgs)]
struct SoftmaxOptions<'a, S: Float> {
    log: bool,
    log_sum_exp: Option<SliceMut<'a, S>>,
}

#[functor(
    source = "device/ops/norm/softmax.hpp",
    functor = "Softmax",
    (T, S) = [(f32, f32), (f16, f32), (bf16, f32), (f64, f64)]
)]
struct SoftmaxRow<T, S>;

// SAFETY: the functor reduces twice and then stores, and `validate` checks the length of each slice.
unsafe impl<T: Float, S: Float> RowFn for SoftmaxRow<T, S> {
    type Args<'a> = SoftmaxOptions<'a, S>;
    type Element = T;

    const REDUCTIONS: u32 = 2;

    fn validate(options: &Self::Args<'_>, rows: usize, _cols: usize) -> Result<()> {
        check_one_each("log_sum_exp", options.log_sum_exp.as_ref().map(SliceMut::len), rows, "rows")
    }
}
