//! The skeleton for products with an epilogue of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::Operands;
use super::route::{self, Route, VARIANTS};
use super::{doubles, few, gemv, hopper, host, portable, shallow, slim, small, thin};
use crate::Checked;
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
        Self {
            functor,
            operands: Operands { a: a.into(), b: b.into(), c: c.into(), allows_tf32: false },
        }
    }

    /// As [`GemmArgs::tf32`](super::GemmArgs::tf32).
    pub fn tf32(mut self) -> Self {
        self.operands.allows_tf32 = true;
        self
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

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        prefers::<F>(&args.operands, device)
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        configure::<F>(&args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.operands, variant, true)
    }
}

pub(super) fn applies<F: EpilogueFn>(
    variant: Variant,
    operands: &Operands<'_, F::Input, F::Output>,
    device: &Device,
) -> bool {
    let outline = operands.check().and_then(|()| operands.outline());
    outline.is_ok_and(|outline| Route::of::<F>(variant, &outline, device).is_some())
}

pub(super) fn prefers<F: EpilogueFn>(
    operands: &Operands<'_, F::Input, F::Output>,
    device: &Device,
) -> Option<Variant> {
    route::preferred::<F>(&operands.check().and_then(|()| operands.outline()).ok()?, device)
}

pub(super) fn configure<F: EpilogueFn>(
    operands: &Operands<'_, F::Input, F::Output>,
    device: &Device,
) -> Vec<Variant> {
    let outline = operands.check().and_then(|()| operands.outline());
    outline.map_or(Vec::new(), |outline| route::configurations::<F>(&outline, device))
}

/// Unless it `multiplies`, the product is 0 whatever the inputs hold.
pub(super) fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
    variant: Variant,
    multiplies: bool,
) -> Result<()> {
    operands.check()?;
    F::validate(&functor, operands.c.shape())?;
    let outline = operands.outline()?;
    let Some(route) = Route::of::<F>(variant, &outline, stream.device()) else {
        return Err(inapplicable(variant));
    };
    if operands.c.is_empty() {
        return Ok(());
    }
    let problem = operands.into_problem(&outline)?;
    match route {
        _ if problem.sizes.k == 0 || !multiplies => {
            Partials::new::<F::Input>(stream, problem.sizes, 0)?
                .finish::<F>(stream, functor, problem.c)
        }
        Route::Small { rows } => small::enqueue::<F>(stream, functor, problem, rows),
        Route::Gemv => gemv::enqueue::<F>(stream, functor, problem),
        Route::Slim => slim::enqueue::<F>(stream, functor, problem),
        Route::Shallow => shallow::enqueue::<F>(stream, functor, problem),
        Route::Few(plan) => few::enqueue::<F>(stream, functor, problem, plan),
        Route::Hopper(tiling) => hopper::enqueue::<F>(stream, functor, problem, tiling),
        Route::Doubles(plan) => doubles::enqueue::<F>(stream, functor, problem, plan),
        Route::Thin { is_a_thin } => thin::enqueue::<F>(stream, functor, problem, is_a_thin),
        Route::Host => host::enqueue::<F>(stream, functor, problem),
        Route::Portable { size, splits } => {
            portable::enqueue::<F>(stream, functor, problem, splits, size)
        }
    }
}
