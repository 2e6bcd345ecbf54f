//! The product whose rows come in groups, each with its own B.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use crate::Checked;
use crate::ops::quant::linear::epilogue_setters;
use crate::ops::quant::scaled_operands::{Factors, scale_setters};
use crate::ops::quant::{scaled_kernel, tiling};
use crate::ops::{Grain, QuantEpilogueFn, QuantLinear, QuantOutput};
use crate::prelude::*;

/// [`ScaledGemm`](crate::ops::ScaledGemm) of each group of rows by its own matrix, in 16 or 8 bits. Only the
/// device reads the groups' sizes, so one graph serves any.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (x, weights) = ([1.0, 2.0, 3.0].map(bf16::from_f32), [10.0, -1.0].map(bf16::from_f32));
/// let (sizes, mut y) = ([2, 1], [bf16::ZERO; 3]);
/// let (a, b) = (x.view([3, 1])?, weights.view([2, 1, 1])?);
/// GroupedGemm::run(GroupedGemmArgs::new(a, b, &sizes, y.view_mut([3, 1])?))?;
/// assert_eq!(y.map(f32::from), [10.0, 20.0, -3.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct GroupedGemm<F>(PhantomData<fn() -> F>);

/// The arguments of [`GroupedGemm`].
#[derive(OpArgs)]
pub struct GroupedGemmArgs<'a, F: QuantEpilogueFn> {
    functor: F::Args<'a>,
    operands: Factors<'a, F::Input, F::Output>,
}

impl<'a, T: Storage + Pod, O: QuantOutput> GroupedGemmArgs<'a, QuantLinear<T, O, O::Bias>> {
    /// `a` is `[m, k]`, `b` is `[groups, k, n]` and `c` is `[m, n]`, at any strides. The groups follow each
    /// other from row 0. A negative size counts as 0, and a group ends where the rows do. In any rows after
    /// the last group the product is 0. The epilogue is [`Gemm`](crate::ops::Gemm)'s.
    pub fn new(
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
        sizes: impl Into<Slice<'a, i32>>,
        c: impl Into<ViewMut<'a, O>>,
    ) -> Self {
        Self::fused(Default::default(), a, b, sizes, c)
    }

    epilogue_setters!(O::Bias);
}

impl<'a, F: QuantEpilogueFn> GroupedGemmArgs<'a, F> {
    /// With an epilogue of your own.
    pub fn fused(
        functor: F::Args<'a>,
        a: impl Into<View<'a, F::Input>>,
        b: impl Into<View<'a, F::Input>>,
        sizes: impl Into<Slice<'a, i32>>,
        c: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        Self { functor, operands: Factors::new(a.into(), b.into(), Some(sizes.into()), c.into()) }
    }

    scale_setters!();
}

impl<F: QuantEpilogueFn> fmt::Debug for GroupedGemmArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupedGemmArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: QuantEpilogueFn> Launch for GroupedGemm<F> {
    type Arguments<'a> = GroupedGemmArgs<'a, F>;

    const VARIANTS: &'static [Variant] = tiling::VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        scaled_kernel::check::<F>(&args.functor, &args.operands)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        scaled_kernel::applies::<F>(variant, &args.operands, device)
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
