//! The built-in reductions.

use std::marker::PhantomData;

use super::axis_set::AxisSet;
use super::functors::{
    Average, Extreme, Length, LogOfTotal, Multiplied, PlaceOfExtreme, Quantifier, Spread, Total,
};
use super::operands::{Operands, VARIANTS};
use super::skeleton::{enqueue, needs};
use crate::prelude::*;
use crate::{Checked, DataType, Functor};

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
    /// 1 for no elements.
    Product,
    /// The sum of the magnitudes, of floats.
    L1,
    /// The root of the sum of the squares, of floats. It is right where those overflow or underflow.
    L2,
    /// `log(sum(exp(x)))`, of floats; -inf for no elements.
    LogSumExp,
    /// Of floats: the sum of the squared deviations from the mean, over the count less the
    /// [`correction`](ReduceArgs::correction).
    Variance,
    /// Of `bool`; `false` for no elements.
    Any,
    /// Of `bool`; `true` for no elements.
    All,
}

impl Reduction {
    fn check(self, element: DataType) -> Result<()> {
        use Reduction::*;
        let (is_taken, kinds) = match self {
            Mean | L1 | L2 | LogSumExp | Variance => (element.is_float(), "floats"),
            Any | All => (element == DataType::Bool, "bool"),
            Sum => (!element.is_float8(), "numbers or bool"),
            Min | Max | ArgMin | ArgMax | Product => (element.is_number(), "numbers"),
        };
        let problem = || format!("is `{self:?}`, which takes {kinds} and not {element}");
        is_taken.then_some(()).ok_or_else(|| Error::invalid_argument("reduction", problem()))
    }
}

/// Reduces some axes of a view, or all of them.
///
/// The output has the input's type, or `i64` for an index. A sum or mean of a 16-bit float may also
/// be an `f32`, and a sum of `i32`, `i8` or `u8` an `i64`, as one of `bool` is.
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
pub struct ReduceArgs<'a, T: Storage, O: Storage = T> {
    reduction: Reduction,
    correction: usize,
    operands: Operands<'a, T, O>,
}

impl<'a, T: Storage, O: Storage> ReduceArgs<'a, T, O> {
    /// Over all axes, into the one element of `y`. An index counts in row-major order.
    pub fn new(
        reduction: Reduction,
        x: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, O>>,
    ) -> Self {
        Self {
            reduction,
            correction: 1,
            operands: Operands { x: x.into(), y: y.into(), axes: None },
        }
    }

    /// Over this axis alone. `y` lacks it, or has it with length 1.
    pub fn axis(self, axis: usize) -> Self {
        self.axes([axis])
    }

    /// Over these axes, in any order. `y` lacks them, or has them all with length 1. An index counts
    /// through them in row-major order.
    pub fn axes(mut self, axes: impl AsRef<[usize]>) -> Self {
        self.operands.axes = Some(AxisSet::new(axes.as_ref()));
        self
    }

    /// What [`Reduction::Variance`] takes from the count: by default 1, as for a sample; 0 for a population.
    pub fn correction(self, correction: usize) -> Self {
        Self { correction, ..self }
    }
}

/// Evaluates an expression with `F` as the functor of a reduction, and `$options` as its arguments.
macro_rules! with_functor {
    ($args:expr, |$options:pat_param| $body:expr) => {{
        macro_rules! with {
            ($functor:ty, $value:expr) => {{
                type F<T, O> = $functor;
                let $options = $value;
                $body
            }};
        }
        use Reduction::*;
        let (reduction, correction) = ($args.reduction, $args.correction);
        match (reduction, size_of::<O>()) {
            (Sum, 8) => with!(Total<T, O, i64>, ()),
            (Sum, _) => with!(Total<T, O, i32>, ()),
            (Mean, 8) => with!(Average<T, O, i64>, ()),
            (Mean, _) => with!(Average<T, O, i32>, ()),
            (Min | Max, _) => with!(Extreme<T, O>, reduction == Min),
            (ArgMin | ArgMax, _) => with!(PlaceOfExtreme<T, O>, reduction == ArgMin),
            (Product, _) => with!(Multiplied<T, O>, ()),
            (L1 | L2, 8) => with!(Length<T, O, i64>, reduction == L2),
            (L1 | L2, _) => with!(Length<T, O, i32>, reduction == L2),
            (LogSumExp, 8) => with!(LogOfTotal<T, O, i64>, ()),
            (LogSumExp, _) => with!(LogOfTotal<T, O, i32>, ()),
            (Variance, 8) => with!(Spread<T, O, i64>, correction),
            (Variance, _) => with!(Spread<T, O, i32>, correction),
            (Any | All, _) => with!(Quantifier<T, O>, reduction == All),
        }
    }};
}

impl<T: Storage, O: Storage> Launch for Reduce<T, O> {
    type Arguments<'a> = ReduceArgs<'a, T, O>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        use Reduction::*;
        let (reduction, count) = (args.reduction, args.operands.check()?);
        reduction.check(T::TYPE)?;
        if with_functor!(args, |_| F::<T, O>::ENTRIES.is_empty()) {
            let counts = reduction == Sum && T::TYPE == DataType::Bool;
            let is_i64 = counts || matches!(reduction, ArgMin | ArgMax);
            let (from, to, due) = (T::TYPE, O::TYPE, if is_i64 { DataType::I64 } else { T::TYPE });
            if to == due {
                return Err(Error::invalid_argument("x", format!("holds {from}; cast it first")));
            }
            let problem = format!("holds {to}, but `{reduction:?}` of {from} gives {due}");
            return Err(Error::invalid_argument("y", problem));
        }
        if count == 0 && matches!(reduction, Min | Max | ArgMin | ArgMax) {
            let problem = format!(
                "is {:?}, and `{reduction:?}` of no elements has no value",
                args.operands.x.shape()
            );
            return Err(Error::invalid_argument("x", problem));
        }
        Ok(())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        let needs = with_functor!(args, |_| needs::<F<T, O>>());
        args.operands.check().is_ok() && args.operands.applies(variant, needs, device.info())
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        let needs = with_functor!(args, |_| needs::<F<T, O>>());
        args.operands.check().ok().and_then(|_| args.operands.prefers(needs, device.info()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        with_functor!(args, |options| {
            enqueue::<F<T, O>>(stream, options, args.operands, variant)
        })
    }
}
