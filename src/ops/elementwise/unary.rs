//! `y = f(x)`.

use std::marker::PhantomData;

use super::operands::{VARIANTS, Walk};
use super::skeleton::{self, BroadcastFn};
use crate::Checked;
use crate::prelude::*;

/// What [`Unary`] computes.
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
}

/// An activation or other function of each element of a view of floats.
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
pub struct UnaryArgs<'a, T: Float> {
    function: Function,
    x: View<'a, T>,
    y: ViewMut<'a, T>,
}

impl<'a, T: Float> UnaryArgs<'a, T> {
    /// `x` is broadcast to the shape of `y`.
    pub fn new(
        function: Function,
        x: impl Into<View<'a, T>>,
        y: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { function, x: x.into(), y: y.into() }
    }

    /// `x = f(x)`.
    pub fn in_place(function: Function, x: impl Into<ViewMut<'a, T>>) -> Self {
        let y = x.into();
        // SAFETY: a thread reads just the elements that it then writes.
        Self::new(function, unsafe { y.alias() }, y)
    }
}

impl<T: Float> Launch for Unary<T> {
    type Arguments<'a> = UnaryArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        Walk::new(args.y.region(), &args.x, &["x"]).map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        skeleton::applies(variant, &args.x, &args.y, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers(&args.x, &args.y, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        skeleton::enqueue::<Apply<T>>(stream, args.function, (args.x,), args.y, variant)
    }
}

#[functor(source = "device/ops/elementwise/unary.hpp", T = [f32, f64, f16, bf16])]
struct Apply<T>;

// SAFETY: the functor touches no memory.
unsafe impl<T: Element> BroadcastFn for Apply<T> {
    type Args<'a> = Function;
    type Inputs = (T,);
    type Output = T;
}
