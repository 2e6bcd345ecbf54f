//! The weight-only product.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::epilogue::{QuantEpilogueFn, check_built};
use super::linear::{QuantLinear, QuantOutput, epilogue_setters};
use super::pack::{PackedView, PackedWeights};
use super::scaled_operands::check_matrices;
use super::{few, packed_kernel};
use crate::Checked;
use crate::prelude::*;

/// `c = epilogue(a · weights)`, of `f16` or `bf16` against [`PackedWeights`] of 4 or 8 bits, which are decoded in
/// registers. Sums are in `f32`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let stream = Device::best()?.stream()?;
/// let (codes, scales) = (stream.upload(&[1i8, -8, 7, 2])?, stream.upload(&[0.5f32, 2.0])?);
/// let weights = Weights::int4(codes.view([2, 2])?, scales.view([1, 2])?, 128);
/// let weights = PackedWeights::new(&stream, weights)?;
/// let (x, mut y) = (stream.upload(&[f16::ONE; 2])?, stream.zeros::<f16>(2)?);
/// PackedGemm::launch(&stream, PackedGemmArgs::new(x.view([1, 2])?, &weights, y.view_mut([1, 2])?))?;
/// assert_eq!(stream.download(&y)?, [4.0, -12.0].map(f16::from_f32));
/// # Ok::<(), Error>(())
/// ```
pub struct PackedGemm<F>(PhantomData<fn() -> F>);

#[derive(Debug, OpArgs)]
pub(super) struct Operands<'a, T: Storage + Pod, O: Storage + Pod> {
    pub a: View<'a, T>,
    pub weights: PackedView<'a>,
    pub c: ViewMut<'a, O>,
    pub multiplies: bool,
}

/// The arguments of [`PackedGemm`].
#[derive(OpArgs)]
pub struct PackedGemmArgs<'a, F: QuantEpilogueFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
}

impl<'a, T: Float, O: QuantOutput> PackedGemmArgs<'a, QuantLinear<T, O, O::Bias>> {
    /// `a` is `[m, k]` and `c` is `[m, n]`, at any strides. The epilogue is [`Gemm`](crate::ops::Gemm)'s.
    pub fn new(
        a: impl Into<View<'a, T>>,
        weights: &'a PackedWeights<T>,
        c: impl Into<ViewMut<'a, O>>,
    ) -> Self {
        Self::fused(Default::default(), a, weights, c)
    }

    epilogue_setters!(O::Bias);
}

impl<'a, F: QuantEpilogueFn> PackedGemmArgs<'a, F> {
    /// With an epilogue of your own.
    pub fn fused(
        functor: F::Args<'a>,
        a: impl Into<View<'a, F::Input>>,
        weights: &'a PackedWeights<F::Input>,
        c: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        let (a, weights, c) = (a.into(), weights.view(), c.into());
        Self { functor, operands: Operands { a, weights, c, multiplies: true } }
    }
}

impl<F: QuantEpilogueFn> fmt::Debug for PackedGemmArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PackedGemmArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: QuantEpilogueFn> Launch for PackedGemm<F> {
    type Arguments<'a> = PackedGemmArgs<'a, F>;

    const VARIANTS: &'static [Variant] = few::VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let Operands { a, weights, c, .. } = &args.operands;
        if size_of::<F::Output>() == 1 {
            let problem = format!("is of {}; this product has no 8-bit output", F::Output::TYPE);
            return Err(Error::invalid_argument("c", problem));
        }
        check_built::<F>()?;
        check_matrices(a.shape(), ("weights", &weights.shape), c.shape())?;
        F::validate(&args.functor, c.shape())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        packed_kernel::applies::<F>(variant, &args.operands, device)
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        packed_kernel::prefers::<F>(&args.operands, device)
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        packed_kernel::configure::<F>(&args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        packed_kernel::enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}
