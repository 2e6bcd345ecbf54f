//! The skeleton for reductions, for functors of any crate.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::axis_set::AxisSet;
use super::columns::ColumnPlan;
use super::operands::{
    COLUMNS, ELEMENTS_IN_FLIGHT, MAX_COLUMNS, Needs, Operands, PACKS_IN_FLIGHT, ROWS_IN_FLIGHT,
    SPLIT, VARIANTS, column_pack_len,
};
use crate::ops::scratch::Scratch;
use crate::prelude::*;
use crate::{Checked, Functor};

/// A C++ reduction, which [`Fold`] applies over any axes.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ struct has the
/// [`Args`](Self::Args) as its one field, unless they are `()`, and these `const` methods:
///
/// | Method | Gives |
/// |---|---|
/// | `identity()` | The accumulator of no elements, of any trivial type |
/// | `add(accumulator, x, index)` | It with one more element, whose index is above those that it has |
/// | `merge(a, b)` | Two as one. It is associative and commutative. |
/// | `finish(accumulator, count)` | The output |
///
/// `x` is a `float` if the input has 16 bits. The order of the calls is the same in every run, at
/// any address.
///
/// # Safety
/// For all arguments and elements, the functor stays within its arguments, has no data race, and
/// uses no barrier or shuffle.
pub unsafe trait ReduceFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of the input.
    type Input: Storage;

    /// Any type that is as large as the C++ accumulator, such as `[f32; 2]`.
    type Accumulator: Pod + KernelArgs;

    /// The element type of the output.
    type Output: Storage;

    /// Whether `add` looks at the index. Over all axes it counts in row-major order, which is slower
    /// for a view whose memory is in another.
    const USES_INDEX: bool = false;
}

/// Reduces with the functor `F`, at the speed of the built-in reductions.
///
/// A functor is compiled by its crate's build; `examples/custom_op` has one of this kind.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn down_columns<'a, F: ReduceFn>(
///     options: F::Args<'a>,
///     x: View<'a, F::Input>,
///     y: &'a mut [F::Output],
/// ) -> Result<()> {
///     Fold::<F>::run(FoldArgs::new(options, x, y).axis(0))
/// }
/// ```
pub struct Fold<F>(PhantomData<fn() -> F>);

/// The arguments of [`Fold`].
#[derive(OpArgs)]
pub struct FoldArgs<'a, F: ReduceFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
}

impl<'a, F: ReduceFn> FoldArgs<'a, F> {
    /// Over all axes, into the one element of `y`.
    pub fn new(
        functor: F::Args<'a>,
        x: impl Into<View<'a, F::Input>>,
        y: impl Into<ViewMut<'a, F::Output>>,
    ) -> Self {
        Self { functor, operands: Operands { x: x.into(), y: y.into(), axes: None } }
    }

    /// Over this axis alone. `y` lacks it, or has it with length 1.
    pub fn axis(self, axis: usize) -> Self {
        self.axes([axis])
    }

    /// Over these axes, in any order. `y` lacks them, or has them all with length 1. An index counts
    /// through them in row-major order.
    pub fn axes(mut self, axes: impl AsRef<[usize]>) -> Self {
        self.operands.axes = Some(AxisSet::new(axes.as_ref()));
        self
    }
}

impl<F: ReduceFn> fmt::Debug for FoldArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FoldArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: ReduceFn> Launch for Fold<F> {
    type Arguments<'a> = FoldArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operands.check().map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.operands.check().is_ok() && args.operands.applies(variant, needs::<F>(), device.info())
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        args.operands.check().ok().and_then(|_| args.operands.prefers(needs::<F>(), device.info()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}

pub(super) fn needs<F: ReduceFn>() -> Needs {
    Needs { accumulator_bytes: size_of::<F::Accumulator>(), uses_index: F::USES_INDEX }
}

pub(super) fn enqueue<'a, F: ReduceFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    operands: Operands<'a, F::Input, F::Output>,
    variant: Variant,
) -> Result<()> {
    operands.check()?;
    let (device, outputs) = (stream.device().info(), operands.y.len());
    if outputs == 0 {
        return Ok(());
    }
    // A caller can come here with any variant, and the kernel counts a team's share in an `int`.
    let applies = operands.applies(variant, needs::<F>(), device);
    let variant = if applies { variant } else { SPLIT };
    let deal = operands.deal(variant, needs::<F>(), device);
    let merges = deal.parts() > 1;
    let mut partials =
        Scratch::new(if merges { deal.parts() * outputs } else { 0 }, |len| stream.scratch(len))?;
    let mut args = ReduceKernelArgs {
        lines: deal.lines,
        line_groups: deal.line_groups,
        segments: deal.segments,
        segment_len: deal.segment_len,
        block: [deal.block.x, deal.block.y, deal.block.z],
        columns: deal.columns,
        // SAFETY: `args` is dropped first.
        partials: unsafe { partials.lend(&operands.y) },
        functor,
        x: deal.x.view(0, operands.x)?,
        y: deal.y.view_mut(1, operands.y)?,
    };
    match variant {
        COLUMNS => ReduceKernel::<F, 1>::launch_by_ref(stream, &mut args)?,
        _ => ReduceKernel::<F, 0>::launch_by_ref(stream, &mut args)?,
    }
    if merges {
        let block = deal.merging_block(device);
        args.block = [block.x, block.y, 1];
        ReduceKernel::<F, 2>::launch_by_ref(stream, &mut args)?;
    }
    Ok(())
}

#[derive(KernelArgs)]
struct ReduceKernelArgs<'a, A, T: Storage, S: Pod, O: Storage> {
    lines: usize,
    line_groups: usize,
    segments: usize,
    segment_len: usize,
    block: [u32; 3],
    columns: ColumnPlan,
    partials: SliceMut<'a, S>,
    functor: A,
    x: View<'a, T>,
    y: ViewMut<'a, O>,
}

/// The forms are by lines, by columns, and merging.
#[kernel(
    source = "tilekit/reduce/kernel.hpp",
    functor = "tilekit::skeletons::ReduceKernel",
    skeleton = ReduceFn,
    constants = [PACKS_IN_FLIGHT, ELEMENTS_IN_FLIGHT, ROWS_IN_FLIGHT, MAX_COLUMNS],
    FORM = [0, 1, 2],
    max_threads = 512, min_blocks = 1
)]
struct ReduceKernel<F, const FORM: u32>;

// SAFETY: only `enqueue` makes the arguments: the segments lie within the lines, each team has a
// partial of its own, and the block is made of teams. `ReduceFn` vouches for the functor.
unsafe impl<F: ReduceFn, const FORM: u32> TiledKernel for ReduceKernel<F, FORM> {
    type Args<'a> = ReduceKernelArgs<'a, F::Args<'a>, F::Input, F::Accumulator, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xyz(args.block[0], args.block[1], args.block[2])
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let teams = match FORM {
            0 => args.y.len() * args.line_groups * args.segments,
            1 => return Dim3::x(1).grid_covering(args.columns.blocks_across * args.segments),
            _ => args.y.len(),
        };
        Dim3::x(block.y).grid_covering(teams)
    }

    fn dynamic_shared_bytes(_args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> usize {
        let slots = if FORM == 1 && block.y > 1 { block.x * block.y * block.z } else { 0 };
        slots as usize * column_pack_len::<F::Input>() * size_of::<F::Accumulator>()
    }
}
