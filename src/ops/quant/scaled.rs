//! The product of 8-bit operands with scales.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::epilogue::QuantEpilogueFn;
use super::grain::Grain;
use super::linear::{QuantLinear, QuantOutput, epilogue_setters};
use super::scaled_operands::{Factors, scale_setters};
use super::{few, scaled_kernel};
use crate::Checked;
use crate::prelude::*;

/// `c = epilogue((a * a_scales) · (b * b_scales))`, of [`e4m3`], [`e5m2`] or `i8`.
///
/// Sums of `i8` that share a scale are exact. Those of 8-bit floats are promoted to `f32` after each 128 values of k.
/// `docs/quant.md` lists the pairs of types that are built.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, weights) = ([1.0, 2.0].map(e4m3::from_f32), [3.0, 4.0, -5.0, -6.0].map(e4m3::from_f32));
/// let mut y = [0.0f32; 2];
/// let args = ScaledGemmArgs::new(x.view([1, 2])?, weights.view([2, 2])?.t(), y.view_mut([1, 2])?);
/// ScaledGemm::run(args.a_scales(&[0.5], Grain::Row).b_scales(&[2.0, 4.0], Grain::Column))?;
/// assert_eq!(y, [11.0, -34.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct ScaledGemm<F>(PhantomData<fn() -> F>);

/// The arguments of [`ScaledGemm`].
#[derive(OpArgs)]
pub struct ScaledGemmArgs<'a, F: QuantEpilogueFn> {
    functor: F::Args<'a>,
    operands: Factors<'a, F::Input, F::Output>,
}

impl<'a, T: Storage + Pod, O: QuantOutput> ScaledGemmArgs<'a, QuantLinear<T, O, O::Bias>> {
    /// `a` is `[m, k]`, `b` is `[k, n]` and `c` is `[m, n]`, at any strides. The epilogue is
    /// [`Gemm`](crate::ops::Gemm)'s.
    pub fn new(
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        c: impl Into<ViewMut<'a, O>>,
    ) -> Self {
        Self::fused(Default::default(), a, b, c)
    }

    epilogue_setters!(O::Bias);
}

impl<'a, F: QuantEpilogueFn> ScaledGemmArgs<'a, F> {
    /// With an epilogue of your own.
    pub fn fused(
        functor: F::Args<'a>,
        a: impl Into<View<'a, F::Input>>,
        b: impl Into<View<'a, F::Input>>,
        c: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        Self { functor, operands: Factors::new(a.into(), b.into(), None, c.into()) }
    }

    scale_setters!();
}

impl<F: QuantEpilogueFn> fmt::Debug for ScaledGemmArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScaledGemmArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: QuantEpilogueFn> Launch for ScaledGemm<F> {
    type Arguments<'a> = ScaledGemmArgs<'a, F>;

    const VARIANTS: &'static [Variant] = few::VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        scaled_kernel::check::<F>(&args.functor, &args.operands)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        scaled_kernel::applies::<F>(variant, &args.operands, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        scaled_kernel::prefers::<F>(&args.operands, device)
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        scaled_kernel::configure::<F>(&args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        scaled_kernel::enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}
