//! The skeleton for products with an epilogue of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::{Operands, Outline};
use super::tiling::Tiling;
use super::{few, hopper, host, portable};
use crate::ops::checks::inapplicable;
use crate::prelude::*;

/// `c = F(a · b)`, at the speed of [`Gemm`](super::Gemm).
///
/// A functor is compiled by its crate's build; `examples/custom_op` has one of this kind.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn linear<'a, F: EpilogueFn>(
///     options: F::Args<'a>,
///     [x, weights]: [View<'a, F::Input>; 2],
///     y: ViewMut<'a, F::Output>,
/// ) -> Result<()> {
///     FusedGemm::<F>::run(FusedGemmArgs::new(options, x, weights.t(), y))
/// }
/// ```
pub struct FusedGemm<F>(PhantomData<fn() -> F>);

/// The arguments of [`FusedGemm`].
#[derive(OpArgs)]
pub struct FusedGemmArgs<'a, F: EpilogueFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
}

impl<'a, F: EpilogueFn> FusedGemmArgs<'a, F> {
    /// The operands are those of [`GemmArgs::new`](super::GemmArgs::new).
    pub fn new(
        functor: F::Args<'a>,
        a: impl Into<View<'a, F::Input>>,
        b: impl Into<View<'a, F::Input>>,
        c: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        Self { functor, operands: Operands { a: a.into(), b: b.into(), c: c.into() } }
    }
}

impl<F: EpilogueFn> fmt::Debug for FusedGemmArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FusedGemmArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: EpilogueFn> Launch for FusedGemm<F> {
    type Arguments<'a> = FusedGemmArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operands.check()?;
        F::validate(&args.functor, args.operands.c.shape())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        applies::<F>(variant, &args.operands, device)
    }

    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()> {
        enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}

/// A small product, on sm_80 and later.
const FEW: Variant = Variant::specialized("few");
/// Few tiles and a long k, on sm_90.
const HOPPER_SPLIT: Variant = Variant::specialized("hopper-split");
const HOPPER: Variant = Variant::specialized("hopper");
/// The plain CPU device's own.
const HOST: Variant = Variant::specialized("host");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");
const PORTABLE: Variant = Variant::portable("portable");
pub(super) const VARIANTS: &[Variant] =
    &[FEW, HOPPER_SPLIT, HOPPER, HOST, PORTABLE_SPLIT, PORTABLE];

enum Route {
    Few { rows: usize },
    Hopper(Tiling),
    Host,
    Portable { parts: usize },
}

fn route<F: EpilogueFn>(variant: Variant, outline: &Outline, device: &Device) -> Option<Route> {
    match variant {
        FEW => few::rows::<F>(outline, device).map(|rows| Route::Few { rows }),
        HOPPER_SPLIT => {
            hopper::tiling::<F>(outline, device, true).filter(|it| it.parts > 1).map(Route::Hopper)
        }
        HOPPER => hopper::tiling::<F>(outline, device, false).map(Route::Hopper),
        HOST => device.info().is_plain_cpu().then_some(Route::Host),
        PORTABLE_SPLIT => {
            let parts = portable::parts::<F::Input>(outline.sizes, device.info());
            (parts > 1).then_some(Route::Portable { parts })
        }
        PORTABLE => Some(Route::Portable { parts: 1 }),
        _ => None,
    }
}

pub(super) fn applies<F: EpilogueFn>(
    variant: Variant,
    operands: &Operands<'_, F::Input, F::Output>,
    device: &Device,
) -> bool {
    let outline = operands.check().and_then(|()| operands.outline());
    outline.is_ok_and(|outline| route::<F>(variant, &outline, device).is_some())
}

pub(super) fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
    variant: Variant,
) -> Result<()> {
    operands.check()?;
    F::validate(&functor, operands.c.shape())?;
    let outline = operands.outline()?;
    let Some(route) = route::<F>(variant, &outline, stream.device()) else {
        return Err(inapplicable(variant));
    };
    if operands.c.is_empty() {
        return Ok(());
    }
    let problem = operands.into_problem(&outline)?;
    match route {
        _ if problem.sizes.k == 0 => Partials::new::<F::Input>(stream, problem.sizes, 0)?
            .finish::<F>(stream, functor, problem.c),
        Route::Few { rows } => few::enqueue::<F>(stream, functor, problem, rows),
        Route::Hopper(tiling) => hopper::enqueue::<F>(stream, functor, problem, tiling),
        Route::Host => host::enqueue::<F>(stream, functor, problem),
        Route::Portable { parts } => portable::enqueue::<F>(stream, functor, problem, parts),
    }
}
