//! The built-in epilogue of narrow and grouped products.

use bytemuck::Pod;

use super::epilogue::QuantEpilogueFn;
use crate::DataType;
use crate::ops::checks::check_single;
use crate::ops::gemm::linear::LinearOptions;
use crate::prelude::*;

/// An element type of the output of a narrow product.
pub trait QuantOutput: Storage + Pod {
    /// That of its bias and its residual: its own, or `bf16` for an 8-bit float.
    type Bias: Float;
}

macro_rules! outputs {
    ($($output:ident $bias:ident),*) => {$(
        impl QuantOutput for $output {
            type Bias = $bias;
        }
    )*};
}

outputs!(f16 f16, bf16 bf16, f32 f32, e4m3 bf16, e5m2 bf16, i32 f32);

/// The arguments of [`QuantLinear`], which the ops' setters fill in.
#[derive(Debug, KernelArgs)]
pub struct QuantOptions<'a, B: Element> {
    pub(in crate::ops) linear: LinearOptions<'a, B, f32>,
    pub(in crate::ops) c_scale: Option<Slice<'a, f32>>,
}

impl<B: Element> Default for QuantOptions<'_, B> {
    fn default() -> Self {
        Self { linear: LinearOptions::new(), c_scale: None }
    }
}

/// [`Gemm`](crate::ops::Gemm)'s epilogue, from `T` to `O` with a bias of `B`: the one that `new` gives the
/// arguments of this family's products.
#[functor(
    source = "device/ops/quant/linear.hpp",
    (T, O, B) = [
        (e4m3, f16, f16), (e4m3, bf16, bf16), (e4m3, f32, f32), (e4m3, e4m3, bf16),
        (e5m2, f16, f16), (e5m2, bf16, bf16),
        (i8, f16, f16), (i8, bf16, bf16), (i8, i32, f32),
        (f16, f16, f16), (bf16, bf16, bf16), (bf16, e4m3, bf16)
    ]
)]
pub struct QuantLinear<T, O, B>;

// SAFETY: the functor only reads, and `validate` checks the extent of each slice and of the residual.
unsafe impl<T: Storage + Pod, O: Storage + Pod, B: Float> QuantEpilogueFn for QuantLinear<T, O, B> {
    type Args<'a> = QuantOptions<'a, B>;
    type Input = T;
    type Output = O;

    fn validate(options: &Self::Args<'_>, shape: &[usize]) -> Result<()> {
        let (linear, is_narrow) = (&options.linear, O::TYPE.is_float8());
        let problem = match () {
            _ if O::TYPE == DataType::I32 && !linear.is_plain => "the plain sums, with no epilogue",
            _ if options.c_scale.is_some() && !is_narrow => {
                "no `c_scale`, which is for 8-bit floats"
            }
            _ if is_narrow && linear.beta != 0.0 => "no `beta`",
            _ => {
                check_single("c_scale", options.c_scale.as_ref().map(Slice::len))?;
                return linear.check(shape);
            }
        };
        Err(Error::invalid_argument("c", format!("is of {}, which takes {problem}", O::TYPE)))
    }
}

/// The setters of arguments that have the fields `functor`, a [`QuantOptions`], and `operands`, with a `c` and `multiplies`.
macro_rules! epilogue_setters {
    ($Bias:ty) => {
        /// Scales the product. The default is 1. At 0 the inputs are not read, and may hold NaNs.
        pub fn alpha(mut self, alpha: f64) -> Self {
            self.functor.linear.set(|it| it.alpha = alpha as f32);
            self.operands.multiplies = alpha as f32 != 0.0;
            self
        }

        /// Adds this multiple of what `c` holds. At the default of 0 it is not read, and may hold NaNs.
        pub fn beta(mut self, beta: f64) -> Self {
            self.functor.linear.set(|it| it.beta = beta as f32);
            self
        }

        /// Adds its element to each column.
        pub fn bias(mut self, bias: impl Into<Slice<'a, $Bias>>) -> Self {
            self.functor.linear.set(|it| it.bias = Some(bias.into()));
            self
        }

        /// Sets the activation. By default there is none.
        pub fn activation(mut self, activation: crate::ops::Activation) -> Self {
            self.functor.linear.set(|it| it.activation = Some(activation));
            self
        }

        /// Adds this after the activation. It is broadcast to the shape of `c`.
        pub fn residual(mut self, residual: impl Into<View<'a, $Bias>>) -> Self {
            self.functor.linear.set_residual(residual.into(), self.operands.c.shape());
            self
        }

        /// Last of all, divides an output of 8-bit floats by this one number.
        pub fn c_scale(mut self, scale: impl Into<Slice<'a, f32>>) -> Self {
            self.functor.c_scale = Some(scale.into());
            self
        }
    };
}
pub(in crate::ops) use epilogue_setters;
