//! `y = f(x)`.

use std::marker::PhantomData;

use super::operands::{LINES, VARIANTS};
use super::skeleton::{self, BroadcastFn};
use super::{Zip, ZipArgs, ZipFn};
use crate::ops::checks::check_broadcast;
use crate::prelude::*;
use crate::{Checked, DataType};

/// What [`Unary`] computes. `Neg`, `Abs`, `Relu`, `Sign` and the roundings also take integers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, KernelArgs)]
#[non_exhaustive]
pub enum Function {
    /// `-x`.
    Neg,
    /// `|x|`.
    Abs,
    /// `max(x, 0)`.
    Relu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `x * sigmoid(x)`.
    Silu,
    /// `x * (1 + erf(x / √2)) / 2`.
    Gelu,
    /// GELU by its approximation with `tanh`.
    GeluTanh,
    /// The hyperbolic tangent.
    Tanh,
    /// The exponential.
    Exp,
    /// The natural logarithm.
    Log,
    /// The square root.
    Sqrt,
    /// One over the square root.
    Rsqrt,
    /// `1 / x`.
    Reciprocal,
    /// -1, 0 or 1; NaN for NaN.
    Sign,
    /// The greatest whole number that is not above `x`.
    Floor,
    /// The least whole number that is not below `x`.
    Ceil,
    /// The nearest whole number; of two, the even one.
    Round,
    /// The whole part.
    Trunc,
    /// `x` where it is positive, else `x` times the [`slope`](UnaryArgs::slope).
    LeakyRelu,
    /// `log(1 + exp(x))`.
    Softplus,
    /// The error function.
    Erf,
    /// `exp(x) - 1`, with all of its digits near 0.
    Expm1,
    /// `log(1 + x)`, with all of its digits near 0.
    Log1p,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The inverse hyperbolic sine.
    Asinh,
    /// The inverse hyperbolic cosine.
    Acosh,
    /// The inverse hyperbolic tangent.
    Atanh,
    /// `!x`, of an integer's bits or of a `bool`.
    Not,
}

impl Function {
    fn check(self, element: DataType) -> Result<()> {
        use Function::*;
        let (is_taken, kinds) = match self {
            Not => (element.is_integer() || element == DataType::Bool, "integers or bool"),
            Neg | Abs | Relu | Sign | Floor | Ceil | Round | Trunc => {
                (element.is_number(), "numbers")
            }
            _ => (element.is_float(), "floats"),
        };
        let problem = || format!("is `{self:?}`, which takes {kinds} and not {element}");
        is_taken.then_some(()).ok_or_else(|| Error::invalid_argument("function", problem()))
    }
}

/// An activation or other function of each element of a view.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut x = [-1.0f32, 2.0];
/// Unary::run(UnaryArgs::in_place(Function::Relu, &mut x))?;
/// assert_eq!(x, [0.0, 2.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Unary<T>(PhantomData<fn() -> T>);

/// The arguments of [`Unary`].
#[derive(Debug, OpArgs)]
pub struct UnaryArgs<'a, T: Storage> {
    function: Function,
    slope: f64,
    x: View<'a, T>,
    y: ViewMut<'a, T>,
}

impl<'a, T: Storage> UnaryArgs<'a, T> {
    /// `x` is broadcast to the shape of `y`.
    pub fn new(
        function: Function,
        x: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { function, slope: 0.01, x: x.into(), y: y.into() }
    }

    /// `x = f(x)`.
    pub fn in_place(function: Function, x: impl Into<ViewMut<'a, T>>) -> Self {
        let y = x.into();
        // SAFETY: a thread reads just the elements that it then writes.
        Self::new(function, unsafe { y.alias() }, y)
    }

    /// That of [`Function::LeakyRelu`] below zero; by default 0.01.
    pub fn slope(self, slope: f64) -> Self {
        Self { slope, ..self }
    }

    /// Whether [`Apply`] has it, with every variant.
    fn is_common(&self) -> bool {
        T::TYPE.is_float() && self.function as u32 <= Function::Rsqrt as u32
    }
}

impl<T: Storage> Launch for Unary<T> {
    type Arguments<'a> = UnaryArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.function.check(T::TYPE)?;
        check_broadcast("x", &args.x, args.y.layout())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        variant == LINES
            || (args.is_common() && skeleton::applies(variant, &args.x, &args.y, device))
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers(&args.x, &args.y, device).filter(|_| args.is_common())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let (is_common, UnaryArgs { function, slope, x, y }) = (args.is_common(), args);
        if is_common {
            return skeleton::enqueue::<Apply<T>>(stream, function, (x,), y, variant);
        }
        Zip::<ApplyRare<T>>::launch(stream, ZipArgs::new((function, slope), (x,), (y,)))
    }
}

#[functor(source = "device/ops/elementwise/unary.hpp", T = [f32, f64, f16, bf16])]
struct Apply<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage> BroadcastFn for Apply<T> {
    type Args<'a> = Function;
    type Inputs = (T,);
    type Output = T;
}

#[functor(source = "device/ops/elementwise/unary_rare.hpp", T = [f32, f64, f16, bf16, i8, u8, i32, u32, i64, u64, bool])]
struct ApplyRare<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Storage> ZipFn for ApplyRare<T> {
    /// With the slope.
    type Args<'a> = (Function, f64);
    type Inputs = (T,);
    type Outputs = (T,);
}
