//! The built-in product, and its epilogue.

use std::marker::PhantomData;

use super::epilogue::EpilogueFn;
use super::problem::Operands;
use super::route::VARIANTS;
use super::skeleton;
use crate::Checked;
use crate::ops::checks::{check_one_each, check_same_shape, nearest};
use crate::prelude::*;

/// `c = activation(alpha · a · b + beta · c + bias) + residual`.
///
/// It is built for `f16` and `bf16`, with sums in `f32` and `c` in either width, and for `f32` and
/// `f64`. An `f32` product keeps all of its inputs' bits, unless it is allowed [`tf32`](GemmArgs::tf32).
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, weights, mut y) = ([1.0f32, 2.0], [3.0, 4.0, -5.0, -6.0], [0.0f32; 2]);
/// let args = GemmArgs::new(x.view([1, 2])?, weights.view([2, 2])?.t(), y.view_mut([1, 2])?);
/// Gemm::run(args.bias(&[1.0, 1.0]).activation(Activation::Relu))?;
/// assert_eq!(y, [12.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Gemm<T, O = T>(PhantomData<fn() -> (T, O)>);

/// What [`Gemm`] applies to each element before the residual.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, KernelArgs)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `x * (1 + erf(x / √2)) / 2`.
    Gelu,
    /// GELU by its approximation with `tanh`.
    GeluTanh,
    /// `x * sigmoid(x)`.
    Silu,
}

/// The arguments of [`Gemm`].
#[derive(Debug, OpArgs)]
pub struct GemmArgs<'a, T: Float, O: Float = T> {
    options: LinearOptions<'a, O, T::Wide>,
    operands: Operands<'a, T, O>,
}

impl<'a, T: Float, O: Float> GemmArgs<'a, T, O> {
    /// `a` is `[…, m, k]`, `b` is `[…, k, n]` and `c` is `[…, m, n]`, at any strides. The leading axes
    /// of `a` and `b` are broadcast to those of `c`.
    pub fn new(
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        c: impl Into<ViewMut<'a, O>>,
    ) -> Self {
        Self {
            options: LinearOptions::new(),
            operands: Operands { a: a.into(), b: b.into(), c: c.into(), allows_tf32: false },
        }
    }

    /// Scales the product. The default is 1. At 0, `a` and `b` are not read, and may hold NaNs.
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.options.set(|it| it.alpha = nearest(alpha));
        self
    }

    /// Adds this multiple of what `c` holds. At the default of 0 it is not read, and may hold NaNs.
    pub fn beta(mut self, beta: f64) -> Self {
        self.options.set(|it| it.beta = nearest(beta));
        self
    }

    /// Adds its element to each column.
    pub fn bias(mut self, bias: impl Into<Slice<'a, O>>) -> Self {
        self.options.set(|it| it.bias = Some(bias.into()));
        self
    }

    /// Sets the activation. By default there is none.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.options.set(|it| it.activation = Some(activation));
        self
    }

    /// Also stores what the activation is applied to, which its backward pass needs. It has the shape of `c`.
    pub fn before_activation(mut self, values: impl Into<ViewMut<'a, O>>) -> Self {
        self.options.set(|it| it.before_activation = Some(values.into()));
        self
    }

    /// Lets a product of `f32` drop the last 13 bits of each element of `a` and `b`, where that is faster.
    /// It changes nothing for other types.
    pub fn tf32(mut self) -> Self {
        self.operands.allows_tf32 = true;
        self
    }

    /// Adds this after the activation. It is broadcast to the shape of `c`.
    pub fn residual(mut self, residual: impl Into<View<'a, O>>) -> Self {
        self.options.set_residual(residual.into(), self.operands.c.shape());
        self
    }
}

impl<T: Float, O: Float> Launch for Gemm<T, O> {
    type Arguments<'a> = GemmArgs<'a, T, O>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let wide = <T::Wide>::NAME;
        if O::NAME != T::NAME && O::NAME != wide {
            let problem =
                format!("is of {}; a product of {} goes to that type or {wide}", O::NAME, T::NAME);
            return Err(Error::invalid_argument("c", problem));
        }
        args.operands.check()?;
        Linear::<T, O, T::Wide>::validate(&args.options, args.operands.c.shape())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        skeleton::applies::<Linear<T, O, T::Wide>>(variant, &args.operands, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        skeleton::prefers::<Linear<T, O, T::Wide>>(&args.operands, device)
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        skeleton::configure::<Linear<T, O, T::Wide>>(&args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let GemmArgs { mut options, mut operands } = args;
        // The kernels of wide types have no registers for the store, and hardly feel two more passes.
        let Some(before) = options.before_activation.take_if(|_| size_of::<T>() > 2) else {
            return enqueue(stream, options, operands, variant);
        };
        let (activation, residual) = (options.activation.take(), options.residual.take());
        enqueue(stream, options, Operands { c: operands.c.reborrow(), ..operands }, variant)?;
        stream.copy(before, operands.c.as_view())?;
        let (alpha, beta) = (num_traits::zero(), num_traits::one());
        let rest = LinearOptions {
            is_plain: false,
            alpha,
            beta,
            activation,
            residual,
            ..LinearOptions::new()
        };
        enqueue(stream, rest, operands, variant)
    }
}

fn enqueue<'a, T: Float, O: Float>(
    stream: &Stream,
    options: LinearOptions<'a, O, T::Wide>,
    operands: Operands<'a, T, O>,
    variant: Variant,
) -> Result<()> {
    let multiplies = options.alpha != num_traits::zero();
    skeleton::enqueue::<Linear<T, O, T::Wide>>(stream, options, operands, variant, multiplies)
}

#[derive(Debug, KernelArgs)]
pub struct LinearOptions<'a, O: Element, S: Float> {
    /// Whether all the rest are at their defaults.
    pub is_plain: bool,
    pub activation: Option<Activation>,
    pub alpha: S,
    pub beta: S,
    pub bias: Option<Slice<'a, O>>,
    residual: Option<View<'a, O>>,
    before_activation: Option<ViewMut<'a, O>>,
}

impl<'a, O: Element, S: Float> LinearOptions<'a, O, S> {
    pub fn new() -> Self {
        let (alpha, beta) = (S::one(), S::zero());
        Self {
            is_plain: true,
            activation: None,
            alpha,
            beta,
            bias: None,
            residual: None,
            before_activation: None,
        }
    }

    pub fn set(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        self.is_plain = (self.alpha, self.beta) == (S::one(), S::zero())
            && self.bias.is_none()
            && self.activation.is_none()
            && self.residual.is_none()
            && self.before_activation.is_none();
    }

    /// One that does not broadcast to this shape of `c` is refused at the launch.
    pub fn set_residual(&mut self, residual: View<'a, O>, shape: &[usize]) {
        self.set(|it| it.residual = Some(residual.broadcast(shape).unwrap_or(residual)));
    }

    pub fn check(&self, shape: &[usize]) -> Result<()> {
        self.check_as(["c", "columns"], shape)
    }

    /// With the op's own words for its output and that one's last axis.
    pub fn check_as(&self, [output, columns]: [&'static str; 2], shape: &[usize]) -> Result<()> {
        let cols = shape[shape.len() - 1];
        check_one_each("bias", self.bias.as_ref().map(Slice::len), cols, columns)?;
        if let Some(values) = &self.before_activation {
            check_same_shape(("before_activation", values.shape()), (output, shape))?;
        }
        match self.residual.as_ref().map(View::shape) {
            Some(own) if own != shape => {
                let problem =
                    format!("is {own:?}, which does not broadcast to `{output}`, {shape:?}");
                Err(Error::invalid_argument("residual", problem))
            }
            _ => Ok(()),
        }
    }
}

#[functor(
    source = "device/ops/gemm/linear.hpp",
    (T, O, S) = [
        (f16, f16, f32), (f16, f32, f32), (bf16, bf16, f32), (bf16, f32, f32), (f32, f32, f32), (f64, f64, f64)
    ]
)]
pub struct Linear<T, O, S>;

// SAFETY: the functor writes only through its piece, and `validate` checks the extent of each operand.
unsafe impl<T: Float, O: Float, S: Float> EpilogueFn for Linear<T, O, S> {
    type Args<'a> = LinearOptions<'a, O, S>;
    type Input = T;
    type Output = O;

    fn validate(options: &Self::Args<'_>, shape: &[usize]) -> Result<()> {
        options.check(shape)
    }
}
