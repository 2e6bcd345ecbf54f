//! The skeleton for row ops, for functors of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::few;
use super::formula::RowFn;
use super::macros::row_setters;
use super::operands::{Operands, RESIDUAL, SECOND, SUM, X, Y};
use super::plan::{
    CLUSTER, FEW, FLAT, RESIDENT, RowPlan, SHORT_COLS, SPARE_SLOTS, SPLIT, VARIANTS,
};
use crate::ArgName;
use crate::Checked;
use crate::ops::checks::inapplicable;
use crate::ops::scratch::Scratch;
use crate::prelude::*;

/// Applies the functor `F` to each row, at the speed of the built-in row ops.
///
/// A functor is compiled by its crate's build; `examples/custom_op` has one of this kind.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn gated<'a, F: RowFn>(
///     options: F::Args<'a>,
///     x: ViewMut<'a, F::Element>,
///     gate: View<'a, F::Element>,
/// ) -> Result<()> {
///     Rowwise::<F>::run(RowwiseArgs::in_place(options, x).second(gate))
/// }
/// ```
pub struct Rowwise<F>(PhantomData<fn() -> F>);

/// The arguments of [`Rowwise`].
#[derive(OpArgs)]
pub struct RowwiseArgs<'a, F: RowFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Element>,
}

impl<'a, F: RowFn> RowwiseArgs<'a, F> {
    /// `x` and `y` have one shape, whose last axis is the row.
    pub fn new(
        functor: F::Args<'a>,
        x: impl Into<View<'a, F::Element>>,
        y: impl Into<ViewMut<'a, F::Element>>,
    ) -> Self {
        Self { functor, operands: Operands::new(x.into(), y.into()) }
    }

    /// The results replace `x`.
    pub fn in_place(functor: F::Args<'a>, x: impl Into<ViewMut<'a, F::Element>>) -> Self {
        Self { functor, operands: Operands::in_place(x.into()) }
    }

    /// With no `y`, for a functor whose results are its other outputs. What it stores there is dropped.
    pub fn reading(functor: F::Args<'a>, x: impl Into<View<'a, F::Element>>) -> Self {
        Self { functor, operands: Operands::reading(x.into()) }
    }

    /// What the functor's `row.second()` reads. It is broadcast to the shape of `x`.
    pub fn second(mut self, input: impl Into<View<'a, F::Element>>) -> Self {
        self.operands.second = Some(input.into());
        self
    }

    row_setters!(F::Element);
}

impl<F: RowFn> fmt::Debug for RowwiseArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowwiseArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: RowFn> Launch for Rowwise<F> {
    type Arguments<'a> = RowwiseArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check::<F>(&args.functor, &args.operands)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        applies::<F>(variant, &args.functor, &args.operands, device)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}

pub(super) fn check<F: RowFn>(
    functor: &F::Args<'_>,
    operands: &Operands<'_, F::Element>,
) -> Result<()> {
    let (rows, cols) = operands.check()?;
    F::validate(functor, rows, cols)
}

pub(super) fn applies<F: RowFn>(
    variant: Variant,
    functor: &F::Args<'_>,
    operands: &Operands<'_, F::Element>,
    device: &Device,
) -> bool {
    let has_plan = operands
        .describe(functor, F::REDUCTIONS)
        .is_ok_and(|(_, rows)| rows.plan(variant, device.info()).is_some());
    has_plan && (variant != CLUSTER || RowKernel::<F, 0>::has_cluster_code(device))
}

pub(super) fn enqueue<'a, F: RowFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    operands: Operands<'a, F::Element>,
    variant: Variant,
) -> Result<()> {
    let ((axes, rows), device) = (operands.describe(&functor, F::REDUCTIONS)?, stream.device());
    F::validate(&functor, rows.count, rows.cols)?;
    let plan = rows.plan(variant, device.info());
    let Some(plan) =
        plan.filter(|_| variant != CLUSTER || RowKernel::<F, 0>::has_cluster_code(device))
    else {
        return Err(inapplicable(variant));
    };
    let mut saves = false;
    functor.visit(ArgName::default(), &mut |_, region| {
        saves |= region.is_writable();
        Ok(())
    })?;
    if operands.x.is_empty() && !saves {
        return Ok(());
    }
    if variant == FEW {
        return few::enqueue::<F>(stream, functor, operands, axes, plan, &rows);
    }
    let phases = if variant == SPLIT { F::REDUCTIONS } else { 0 };
    let words = rows.count * plan.parts as usize * phases as usize * rows.slot_words();
    let mut partials = Scratch::new(words, |len| stream.scratch(len))?;
    let mut args = RowKernelArgs {
        rows: rows.count,
        inverse_cols: (1.0 / rows.cols as f32, 1.0 / rows.cols as f64),
        phase: 0,
        is_backwards: false,
        plan,
        // SAFETY: `args` is dropped first.
        partials: unsafe { partials.lend_any() },
        functor,
        x: axes.view(X, operands.x)?,
        y: operands.y.map(|view| axes.view_mut(Y, view)).transpose()?,
        residual: operands.residual.map(|view| axes.view(RESIDUAL, view)).transpose()?,
        sum: operands.sum.map(|view| axes.view_mut(SUM, view)).transpose()?,
        second: operands.second.map(|view| axes.view(SECOND, view)).transpose()?,
    };
    (0..=phases).try_for_each(|phase| {
        (args.phase, args.is_backwards) = (phase, phase > 0 && phase == phases);
        match variant {
            RESIDENT | CLUSTER if rows.is_aligned => {
                RowKernel::<F, 0>::launch_by_ref(stream, &mut args)
            }
            RESIDENT | CLUSTER => RowKernel::<F, 1>::launch_by_ref(stream, &mut args),
            FLAT if rows.is_short() => RowKernel::<F, 4>::launch_by_ref(stream, &mut args),
            FLAT => RowKernel::<F, 2>::launch_by_ref(stream, &mut args),
            _ => RowKernel::<F, 3>::launch_by_ref(stream, &mut args),
        }
    })
}

#[derive(KernelArgs)]
struct RowKernelArgs<'a, A, T: Element> {
    rows: usize,
    inverse_cols: (f32, f64),
    phase: u32,
    is_backwards: bool,
    plan: RowPlan,
    partials: Option<SliceMut<'a, u64>>,
    functor: A,
    x: View<'a, T>,
    y: Option<ViewMut<'a, T>>,
    residual: Option<View<'a, T>>,
    sum: Option<ViewMut<'a, T>>,
    second: Option<View<'a, T>>,
}

/// The forms are resident with all aligned, resident, flat, streamed, and flat with short rows.
#[kernel(
    source = "tilekit/norm/kernel.hpp",
    functor = "tilekit::skeletons::rows::RowKernel",
    skeleton = RowFn,
    constants = [SPARE_SLOTS, SHORT_COLS],
    FORM = [0, 1, 2, 3, 4],
    max_threads = 512, min_blocks = 1
)]
struct RowKernel<F, const FORM: u32>;

// SAFETY: only `enqueue` makes the arguments: views of one shape, a plan of this form for them, and
// a partial for each reduction of each part. `RowFn` vouches for the functor, which was validated.
unsafe impl<F: RowFn, const FORM: u32> TiledKernel for RowKernel<F, FORM> {
    type Args<'a> = RowKernelArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(args.plan.team, args.plan.teams)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y * args.plan.turns).grid_covering(args.rows * args.plan.parts as usize)
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.plan.shared_bytes
    }

    fn cluster_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(if FORM <= 1 { args.plan.parts } else { 1 })
    }
}
