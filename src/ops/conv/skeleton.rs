//! The skeleton for convolutions with an epilogue of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::problem::Operands;
use super::windows::{WindowAxis, Windows};
use super::{depthwise, tiles};
use crate::Checked;
use crate::ops::checks::inapplicable;
use crate::ops::gemm::epilogue::reborrow;
use crate::ops::{EpilogueFn, FusedGemm, FusedGemmArgs};
use crate::prelude::*;

/// A kernel of one tap, with no stride, padding or groups, is a plain product.
const GEMM: Variant = Variant::portable("gemm");
const DEPTHWISE: Variant = Variant::portable("depthwise");
pub const VARIANTS: &[Variant] = &[GEMM, DEPTHWISE, tiles::HOPPER, tiles::PORTABLE];

/// `y = F(x ⋆ weights)`, at the speed of [`Conv`](super::Conv). To the epilogue, a row is a pixel of `y` and a column
/// is a filter.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn same_size<'a, F: EpilogueFn>(
///     options: F::Args<'a>,
///     [x, weights]: [View<'a, F::Input>; 2],
///     y: ViewMut<'a, F::Output>,
/// ) -> Result<()> {
///     let windows = Windows::new([3, 3]).padding([1, 1]);
///     FusedConv::<F>::run(FusedConvArgs::new(options, windows, x, weights, y))
/// }
/// ```
pub struct FusedConv<F>(PhantomData<fn() -> F>);

/// The arguments of [`FusedConv`].
#[derive(OpArgs)]
pub struct FusedConvArgs<'a, F: EpilogueFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
}

impl<'a, F: EpilogueFn> FusedConvArgs<'a, F> {
    /// The operands are those of [`ConvArgs::new`](super::ConvArgs::new).
    pub fn new<const AXES: usize>(
        functor: F::Args<'a>,
        windows: Windows<AXES>,
        x: impl Into<View<'a, F::Input>>,
        weights: impl Into<View<'a, F::Input>>,
        y: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        let (x, weights, y) = (x.into(), weights.into(), y.into());
        Self { functor, operands: Operands { windows: windows.erased(), groups: 1, x, weights, y } }
    }

    /// As [`ConvArgs::groups`](super::ConvArgs::groups).
    pub fn groups(mut self, groups: usize) -> Self {
        self.operands.groups = groups;
        self
    }
}

impl<F: EpilogueFn> fmt::Debug for FusedConvArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FusedConvArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: EpilogueFn> Launch for FusedConv<F> {
    type Arguments<'a> = FusedConvArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operands.check()?;
        F::validate(&args.functor, args.operands.y.shape())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        applies::<F>(variant, &args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}

pub fn applies<F: EpilogueFn>(
    variant: Variant,
    operands: &Operands<'_, F::Input, F::Output>,
    device: &Device,
) -> bool {
    let (Ok(axes), &[filters, .., each]) = (operands.check(), operands.weights.shape()) else {
        return false;
    };
    let is_pointwise =
        |axis: &WindowAxis| [axis.kernel, axis.stride] == [1; 2] && axis.before + axis.after == 0;
    match variant {
        GEMM => operands.groups == 1 && axes.iter().all(is_pointwise),
        DEPTHWISE => each == 1 && filters == operands.groups,
        tiles::HOPPER => tiles::hopper_applies::<F>(operands, axes, device),
        _ => true,
    }
}

/// The arguments have been checked.
pub fn enqueue<F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'_>,
    mut operands: Operands<'_, F::Input, F::Output>,
    variant: Variant,
) -> Result<()> {
    if !applies::<F>(variant, &operands, stream.device()) {
        return Err(inapplicable(variant));
    }
    match variant {
        _ if operands.y.is_empty() => Ok(()),
        GEMM => {
            let shape = operands.weights.shape();
            let weights = operands.weights.reshape([shape[0], shape[shape.len() - 1]])?.t();
            let args = FusedGemmArgs::new(
                reborrow::<F>(&mut functor),
                operands.x,
                weights,
                operands.y.reborrow(),
            );
            FusedGemm::<F>::launch(stream, args)
        }
        DEPTHWISE => depthwise::enqueue::<F>(stream, functor, operands.into_problem()?),
        tiles::HOPPER => tiles::shifted::<F>(stream, functor, operands.into_problem()?),
        _ => tiles::scattered::<F>(stream, functor, operands.into_problem()?),
    }
}
