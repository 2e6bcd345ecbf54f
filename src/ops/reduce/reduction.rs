//! The built-in reductions.

use std::marker::PhantomData;

use super::operands::{Operands, VARIANTS};
use super::skeleton::{ReduceFn, enqueue, needs};
use crate::prelude::*;
use crate::{Checked, Functor};

/// What [`Reduce`] computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, OpArgs)]
#[non_exhaustive]
pub enum Reduction {
    /// 0 for no elements.
    Sum,
    /// Of floats; NaN for no elements.
    Mean,
    /// NaN if any element is; -0 is below 0.
    Min,
    /// NaN if any element is; 0 is above -0.
    Max,
    /// The index of the first least element, or of the first NaN.
    ArgMin,
    /// The index of the first greatest element, or of the first NaN.
    ArgMax,
}

/// Reduces one axis of a view, or all of them.
///
/// The output has the input's type, or `i64` for an index. A sum or mean of a 16-bit float may also
/// be an `f32`, and a sum of `i32` or `u8` an `i64`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, mut sums, mut index) = ([1, 9, 3, 4, 5, 6], [0; 3], [0i64]);
/// Reduce::run(ReduceArgs::new(Reduction::Sum, x.view([2, 3])?, &mut sums).axis(0))?;
/// Reduce::run(ReduceArgs::new(Reduction::ArgMax, &x, &mut index))?;
/// assert_eq!((sums, index), ([5, 14, 9], [1]));
/// # Ok::<(), Error>(())
/// ```
pub struct Reduce<T, O = T>(PhantomData<fn() -> (T, O)>);

/// The arguments of [`Reduce`].
#[derive(Debug, OpArgs)]
pub struct ReduceArgs<'a, T: Element, O: Element = T> {
    reduction: Reduction,
    operands: Operands<'a, T, O>,
}

impl<'a, T: Element, O: Element> ReduceArgs<'a, T, O> {
    /// Over all axes, into the one element of `y`. An index counts in row-major order.
    pub fn new(
        reduction: Reduction,
        x: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, O>>,
    ) -> Self {
        Self { reduction, operands: Operands { x: x.into(), y: y.into(), axis: None } }
    }

    /// Over this axis alone. `y` lacks it, or has it with length 1.
    pub fn axis(mut self, axis: usize) -> Self {
        self.operands.axis = Some(axis);
        self
    }
}

/// Evaluates an expression with `F` as the functor of a reduction, and `$options` as its arguments.
macro_rules! with_functor {
    ($reduction:expr, |$options:pat_param| $body:expr) => {
        match ($reduction, size_of::<O>()) {
            (Reduction::Sum, 8) => {
                type F<T, O> = Total<T, O, i64>;
                let $options = ();
                $body
            }
            (Reduction::Sum, _) => {
                type F<T, O> = Total<T, O, i32>;
                let $options = ();
                $body
            }
            (Reduction::Mean, 8) => {
                type F<T, O> = Average<T, O, i64>;
                let $options = ();
                $body
            }
            (Reduction::Mean, _) => {
                type F<T, O> = Average<T, O, i32>;
                let $options = ();
                $body
            }
            (reduction @ (Reduction::Min | Reduction::Max), _) => {
                type F<T, O> = Extreme<T, O>;
                let $options = reduction == Reduction::Min;
                $body
            }
            (reduction @ (Reduction::ArgMin | Reduction::ArgMax), _) => {
                type F<T, O> = PlaceOfExtreme<T, O>;
                let $options = reduction == Reduction::ArgMin;
                $body
            }
        }
    };
}

impl<T: Element, O: Element> Launch for Reduce<T, O> {
    type Arguments<'a> = ReduceArgs<'a, T, O>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        use Reduction::*;
        let (reduction, count) = (args.reduction, args.operands.check()?);
        if reduction == Mean && !T::IS_FLOAT {
            let problem = format!("is `Mean`, which takes floats and not {}", T::NAME);
            return Err(Error::invalid_argument("reduction", problem));
        }
        if with_functor!(reduction, |_| F::<T, O>::ENTRIES.is_empty()) {
            let due = if matches!(reduction, ArgMin | ArgMax) { "i64" } else { T::NAME };
            let problem =
                format!("holds {}, but `{reduction:?}` of {} gives {due}", O::NAME, T::NAME);
            return Err(Error::invalid_argument("y", problem));
        }
        if count == 0 && !matches!(reduction, Sum | Mean) {
            let problem = format!(
                "is {:?}, and `{reduction:?}` of no elements has no value",
                args.operands.x.shape()
            );
            return Err(Error::invalid_argument("x", problem));
        }
        Ok(())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        let needs = with_functor!(args.reduction, |_| needs::<F<T, O>>());
        args.operands.check().is_ok() && args.operands.applies(variant, needs, device.info())
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        let needs = with_functor!(args.reduction, |_| needs::<F<T, O>>());
        args.operands.check().ok().and_then(|_| args.operands.prefers(needs, device.info()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        with_functor!(args.reduction, |options| {
            enqueue::<F<T, O>>(stream, options, args.operands, variant)
        })
    }
}

/// `S` is as large as the sum.
#[functor(
    source = "device/ops/reduce/reduce.hpp",
    (T, O, S) = [
        (f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f16, f32, i32), (bf16, f32, i32), (f64, f64, i64),
        (i32, i32, i32), (u32, u32, i32), (u8, u8, i32), (i64, i64, i64), (i32, i64, i64), (u8, i64, i64)
    ]
)]
struct Total<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element, O: Element, S: Element> ReduceFn for Total<T, O, S> {
    type Args<'a> = ();
    type Input = T;
    type Accumulator = S;
    type Output = O;
}

/// `S` is as large as one of its two sums.
#[functor(
    source = "device/ops/reduce/reduce.hpp",
    (T, O, S) = [(f32, f32, i32), (f16, f16, i32), (bf16, bf16, i32), (f16, f32, i32), (bf16, f32, i32), (f64, f64, i64)]
)]
struct Average<T, O, S>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element, O: Element, S: Element> ReduceFn for Average<T, O, S> {
    type Args<'a> = ();
    type Input = T;
    type Accumulator = [S; 2];
    type Output = O;
}

#[functor(
    source = "device/ops/reduce/reduce.hpp",
    (T, O) = [(f32, f32), (f64, f64), (f16, f16), (bf16, bf16), (i32, i32), (u32, u32), (i64, i64), (u8, u8)]
)]
struct Extreme<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element, O: Element> ReduceFn for Extreme<T, O> {
    type Args<'a> = bool;
    type Input = T;
    type Accumulator = i64;
    type Output = O;
}

#[functor(source = "device/ops/reduce/reduce.hpp", T = [f32, f64, f16, bf16, i32, u32, i64, u8], O = [i64])]
struct PlaceOfExtreme<T, O>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element, O: Element> ReduceFn for PlaceOfExtreme<T, O> {
    type Args<'a> = bool;
    type Input = T;
    type Accumulator = [i64; 2];
    type Output = O;

    const USES_INDEX: bool = true;
}
