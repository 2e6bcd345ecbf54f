//! The skeleton for row formulas that also sum down their columns, for functors of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::column_plan::{
    CLUSTER, ColumnPlan, HELD_PACKS, MAX_COLS, SPLIT, STREAMED, SUMMING_THREADS, VARIANTS,
};
use crate::ops::axes::{Axes, PACK_BYTES};
use crate::ops::checks::{check_one_each, check_same_shape, checked_axis, inapplicable};
use crate::ops::scratch::Scratch;
use crate::ops::{Fill, FillArgs, Reduce, ReduceArgs, Reduction};
use crate::prelude::*;
use crate::{ArgName, Checked, Functor};

/// A C++ formula over one row that also sums over all rows, as a norm's backward pass does for its
/// weight. [`ColumnSums`] applies it.
///
/// It is written as a [`RowFn`](crate::ops::RowFn) is. Its row also has `third()` and `column_sums`, and
/// lacks `refine` and `summarize`; see `docs/training.md`.
///
/// # Safety
/// As for a `RowFn`.
pub unsafe trait ColumnSumFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of the rows.
    type Element: Float;

    /// How many times it calls `sum`, `mean`, `max` or `reduce`.
    const REDUCTIONS: u32;

    /// Refuses arguments that the functor is not right for at this many rows and columns.
    fn validate(args: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()>;
}

/// Applies the functor `F` to each row, and adds up its column sums in a fixed order.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn gradients<'a, F: ColumnSumFn<Element = f32>>(
///     options: F::Args<'a>,
///     [x, dy]: [View<'a, f32>; 2],
///     dx: ViewMut<'a, f32>,
///     d_weight: &'a mut [f32],
/// ) -> Result<()> {
///     ColumnSums::<F>::run(ColumnSumsArgs::new(options, x, dx).second(dy).first_sums(d_weight))
/// }
/// ```
pub struct ColumnSums<F>(PhantomData<fn() -> F>);

/// The arguments of [`ColumnSums`].
#[derive(OpArgs)]
pub struct ColumnSumsArgs<'a, F: ColumnSumFn> {
    pub(super) functor: F::Args<'a>,
    pub(super) operands: Operands<'a, F::Element>,
}

#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Float> {
    pub x: View<'a, T>,
    pub second: Option<View<'a, T>>,
    pub third: Option<View<'a, T>>,
    pub y: ViewMut<'a, T>,
    pub sums: [Option<SliceMut<'a, T::Wide>>; 2],
    pub axis: Option<usize>,
}

impl<'a, T: Float> Operands<'a, T> {
    pub fn new(x: View<'a, T>, y: ViewMut<'a, T>) -> Self {
        Self { x, second: None, third: None, y, sums: [None, None], axis: None }
    }

    /// What `y` holds, for an input.
    pub fn old_y(&self) -> Option<View<'a, T>> {
        // SAFETY: an element is written in the last pass, by the thread that has read it.
        Some(unsafe { self.y.alias() })
    }

    /// Gives the number of rows and of columns. The names are those of the fields from `second` to `sums`.
    pub fn check(&self, [second, third, y, sums @ ..]: [&str; 5]) -> Result<[usize; 2]> {
        let shape = self.x.shape();
        check_same_shape((y, self.y.shape()), ("x", shape))?;
        for (name, input) in [(second, &self.second), (third, &self.third)] {
            input.map_or(Ok(()), |it| check_same_shape((name, it.shape()), ("x", shape)))?;
        }
        let axis = checked_axis(self.axis, shape)?;
        let cols = shape[axis];
        if cols > MAX_COLS {
            let problem = format!("has rows of {cols}; the limit is 2²⁴");
            return Err(Error::invalid_argument("x", problem));
        }
        for (name, sums) in sums.into_iter().zip(&self.sums) {
            check_one_each(name, sums.as_ref().map(SliceMut::len), cols, "columns")?;
        }
        Ok([shape[..axis].iter().chain(&shape[axis + 1..]).product(), cols])
    }

    pub fn plan<F: ColumnSumFn>(&self, variant: Variant, device: &Device) -> Option<ColumnPlan> {
        let extent = self.check(NAMES).ok()?;
        // A cluster's blocks first meet in a reduction.
        let suits = variant != CLUSTER
            || (F::REDUCTIONS > 0 && ColumnSumKernel::<F, 0>::has_cluster_code(device));
        ColumnPlan::new(variant, extent, PACK_BYTES / size_of::<T>(), device.info())
            .filter(|_| suits)
    }
}

const NAMES: [&str; 5] = ["second", "third", "y", "first_sums", "second_sums"];

impl<'a, F: ColumnSumFn> ColumnSumsArgs<'a, F> {
    /// All views have one shape, whose last axis is the row, of up to 2²⁴ columns.
    pub fn new(
        functor: F::Args<'a>,
        x: impl Into<View<'a, F::Element>>,
        y: impl Into<ViewMut<'a, F::Element>>,
    ) -> Self {
        Self { functor, operands: Operands::new(x.into(), y.into()) }
    }

    /// What the functor's `row.second()` reads.
    pub fn second(mut self, input: impl Into<View<'a, F::Element>>) -> Self {
        self.operands.second = Some(input.into());
        self
    }

    /// What its `row.third()` reads.
    pub fn third(mut self, input: impl Into<View<'a, F::Element>>) -> Self {
        self.operands.third = Some(input.into());
        self
    }

    /// Lets `row.third()` read what `y` holds.
    pub fn accumulate(mut self) -> Self {
        self.operands.third = self.operands.old_y();
        self
    }

    /// Stores each column's sum of the first formula of `row.column_sums`.
    pub fn first_sums(
        mut self,
        sums: impl Into<SliceMut<'a, <F::Element as Float>::Wide>>,
    ) -> Self {
        self.operands.sums[0] = Some(sums.into());
        self
    }

    /// The same of its second.
    pub fn second_sums(
        mut self,
        sums: impl Into<SliceMut<'a, <F::Element as Float>::Wide>>,
    ) -> Self {
        self.operands.sums[1] = Some(sums.into());
        self
    }

    /// Takes the rows along this axis, and not along the last.
    pub fn axis(mut self, axis: usize) -> Self {
        self.operands.axis = Some(axis);
        self
    }
}

impl<F: ColumnSumFn> fmt::Debug for ColumnSumsArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnSumsArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: ColumnSumFn> Launch for ColumnSums<F> {
    type Arguments<'a> = ColumnSumsArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        let [rows, cols] = args.operands.check(NAMES)?;
        F::validate(&args.functor, rows, cols)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.operands.plan::<F>(variant, device).is_some()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (ColumnSumsArgs { functor, operands }, variant) = checked.into_parts();
        let plan = operands.plan::<F>(variant, stream.device());
        let (plan, [rows, cols]) = (plan.ok_or(inapplicable(variant))?, operands.check(NAMES)?);
        let Operands { x, second, third, y, sums, axis } = operands;
        let views = [Some(x), second, third, Some(y.as_view())];
        let strides = views.each_ref().map(|it| it.as_ref().map_or(&[][..], View::strides));
        let (line, others) =
            Axes::new(x.shape(), strides).split_off(checked_axis(axis, x.shape())?);
        let in_packs = views.iter().zip(line.strides).all(|(it, step)| it.is_none() || step == 1);
        // The rows stay in order, as statistics are stored by row.
        let others = others.merged();
        let pack_len = PACK_BYTES / size_of::<F::Element>();
        let mut is_aligned = in_packs
            && cols.is_multiple_of(pack_len)
            && others.0.len() <= 1
            && (0..views.len()).all(|operand| others.step_in_packs(operand, pack_len))
            && views.iter().flatten().all(|view| view.region().misalignment() == 0);
        functor.visit(ArgName::default(), &mut |_, region| {
            is_aligned &= region.is_writable() || region.misalignment() == 0;
            Ok(())
        })?;
        let (axes, groups) = (others.after(line), plan.groups(rows));

        let phases = if variant == SPLIT { F::REDUCTIONS } else { 0 };
        let slot_words = size_of::<F::Element>().div_ceil(4);
        let words = rows * plan.parts as usize * phases as usize * slot_words;
        let mut partials = Scratch::new(words, |len| stream.scratch(len))?;
        let [first_room, second_room] = sums.each_ref().map(|wanted| {
            let len = if wanted.is_some() { groups * cols } else { 0 };
            Scratch::new(len, |len| stream.scratch::<<F::Element as Float>::Wide>(len))
        });
        let mut rooms = [first_room?, second_room?];
        let mut args = ColumnSumArgs {
            rows,
            inverse_cols: (1.0 / cols as f32, 1.0 / cols as f64),
            phase: 0,
            is_last_phase: false,
            in_packs,
            plan,
            // SAFETY: `args` is dropped first.
            partials: unsafe { partials.lend_any() },
            // SAFETY: likewise, and its last use comes before the rooms' next.
            sums: rooms.each_mut().map(|it| unsafe { it.lend_any() }.map(SliceMut::into_bytes)),
            functor,
            x: axes.view(0, x)?,
            second: second.map(|view| axes.view(1, view)).transpose()?,
            third: third.map(|view| axes.view(2, view)).transpose()?,
            y: axes.view_mut(3, y)?,
        };
        (0..=phases).try_for_each(|phase| {
            (args.phase, args.is_last_phase) = (phase, phase == phases);
            match variant {
                SPLIT => ColumnSumKernel::<F, 2>::launch_by_ref(stream, &mut args),
                STREAMED => ColumnSumKernel::<F, 3>::launch_by_ref(stream, &mut args),
                _ if is_aligned => ColumnSumKernel::<F, 0>::launch_by_ref(stream, &mut args),
                _ => ColumnSumKernel::<F, 1>::launch_by_ref(stream, &mut args),
            }
        })?;
        drop(args);
        sums.into_iter().zip(&rooms).try_for_each(|pair| match (pair.0, pair.1.buffer()) {
            (Some(total), Some(room)) => {
                let args = ReduceArgs::new(Reduction::Sum, room.view([groups, cols])?, total);
                Reduce::<<F::Element as Float>::Wide>::launch(stream, args.axis(0))
            }
            (Some(total), None) => Fill::launch(stream, FillArgs::new(num_traits::zero(), total)),
            _ => Ok(()),
        })
    }
}

#[derive(KernelArgs)]
struct ColumnSumArgs<'a, A, T: Element> {
    rows: usize,
    inverse_cols: (f32, f64),
    phase: u32,
    is_last_phase: bool,
    /// Whether every row's stride is 1.
    in_packs: bool,
    plan: ColumnPlan,
    partials: Option<SliceMut<'a, u64>>,
    /// A wide element for each column of each group.
    sums: [Option<SliceMut<'a, u8>>; 2],
    functor: A,
    x: View<'a, T>,
    second: Option<View<'a, T>>,
    third: Option<View<'a, T>>,
    y: ViewMut<'a, T>,
}

/// The forms are held by a block or a cluster with all aligned, the same at any address, split, and streamed.
#[kernel(
    source = "tilekit/backward/column_sums.hpp",
    functor = "tilekit::skeletons::rows::ColumnSumKernel",
    skeleton = ColumnSumFn,
    constants = [HELD_PACKS, SUMMING_THREADS],
    FORM = [0, 1, 2, 3],
    max_threads = 512, min_blocks = 1
)]
struct ColumnSumKernel<F, const FORM: u32>;

// SAFETY: only `dispatch` makes the arguments: views of one shape, a plan of this form for them, and room
// for each partial result. `ColumnSumFn` vouches for the functor, which was validated.
unsafe impl<F: ColumnSumFn, const FORM: u32> TiledKernel for ColumnSumKernel<F, FORM> {
    type Args<'a> = ColumnSumArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(args.plan.team, args.plan.teams)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.plan.groups(args.rows) * args.plan.parts as usize)
    }

    fn cluster_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(if FORM <= 1 { args.plan.parts } else { 1 })
    }
}
