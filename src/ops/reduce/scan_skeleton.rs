//! The skeleton for scans, for operators of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::scan_columns;
use super::scan_short::{ScanShort, ScanShortArgs, ShortPlan};
use crate::ops::axes::{Axes, Axis, PACK_BYTES, packs_covering};
use crate::ops::checks::{check_same_shape, checked_axis, inapplicable};
use crate::ops::scratch::Scratch;
use crate::prelude::*;
use crate::{Checked, Functor};

/// A thread for each short line, in shared memory.
const SHORT: Variant = Variant::portable("short");
/// Blocks for lines that lie side by side.
const COLUMNS: Variant = Variant::portable("columns");
/// A block for each tile of a long line.
const TILES: Variant = Variant::portable("tiles");
/// A team for each line.
const LINES: Variant = Variant::portable("lines");
pub const VARIANTS: &[Variant] = &[SHORT, COLUMNS, TILES, LINES];

const THREADS: usize = 256;
/// Five such tiles fill the shared memory of a Hopper multiprocessor.
const TILE_PACKS: usize = 11 * THREADS;
/// Of an input that is over in a few trips to memory, and that the cache holds.
const BRIEF_BYTES: usize = 12 << 20;
/// A node of the tree of sums has a child for each lane.
const RADIX_BITS: u32 = 5;

/// An associative C++ operator, which [`ScanWith`] applies along an axis.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ struct has the
/// [`Args`](Self::Args) as its one field, unless they are `()`, and two `const` methods on values of
/// `tilekit::Wide<Element>`: `identity()`, and an `operator()` that gets the earlier value first.
///
/// | It may also declare | To |
/// |---|---|
/// | `static constexpr bool commutative = true` | Be spared the work of keeping that order |
/// | `using Carry = double` | Combine the results of long runs in a wider type, which `operator()` takes too |
///
/// # Safety
/// For all arguments and values, the functor stays within its arguments, has no data race, and uses
/// no barrier or shuffle. It is also called on zeros past the edges, and those results are dropped.
pub unsafe trait ScanFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of the input and the output.
    type Element: Element;
}

/// Scans with the operator `F`, at the speed of the built-in scans.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn from_the_end<'a, F: ScanFn>(options: F::Args<'a>, x: &'a mut [F::Element]) -> Result<()> {
///     ScanWith::<F>::run(ScanWithArgs::in_place(options, x).reverse())
/// }
/// ```
pub struct ScanWith<F>(PhantomData<fn() -> F>);

/// The arguments of [`ScanWith`].
#[derive(OpArgs)]
pub struct ScanWithArgs<'a, F: ScanFn> {
    functor: F::Args<'a>,
    operands: Operands<'a, F::Element>,
}

/// The setters of a scan's arguments.
macro_rules! scan_options {
    () => {
        /// Along this axis, in place of the last.
        pub fn axis(mut self, axis: usize) -> Self {
            self.operands.axis = Some(axis);
            self
        }

        /// Leaves each element out of its own result, so that a line starts with the identity.
        pub fn exclusive(mut self) -> Self {
            self.operands.exclusive = true;
            self
        }

        /// From the end of each line to its start.
        pub fn reverse(mut self) -> Self {
            self.operands.reverse = true;
            self
        }
    };
}
pub(super) use scan_options;

impl<'a, F: ScanFn> ScanWithArgs<'a, F> {
    /// Each element of `y` combines those of `x` along the last axis, up to and including its index.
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

    scan_options!();
}

impl<F: ScanFn> fmt::Debug for ScanWithArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScanWithArgs").field("operands", &self.operands).finish_non_exhaustive()
    }
}

impl<F: ScanFn> Launch for ScanWith<F> {
    type Arguments<'a> = ScanWithArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.operands.check().map(drop)
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.operands.applies(variant, device.info())
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue::<F>(stream, args.functor, args.operands, variant)
    }
}

#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Element> {
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    pub axis: Option<usize>,
    pub exclusive: bool,
    pub reverse: bool,
}

impl<'a, T: Element> Operands<'a, T> {
    pub fn new(x: View<'a, T>, y: ViewMut<'a, T>) -> Self {
        Self { x, y, axis: None, exclusive: false, reverse: false }
    }

    pub fn in_place(y: ViewMut<'a, T>) -> Self {
        // SAFETY: an element is read, by the team or block that writes it, before it is written.
        Self::new(unsafe { y.alias() }, y)
    }

    /// Gives the axis.
    pub fn check(&self) -> Result<usize> {
        check_same_shape(("x", self.x.shape()), ("y", self.y.shape()))?;
        checked_axis(self.axis, self.x.shape())
    }

    /// Tiles are for lines that are too few to fill the device with a team each. A tile of a column
    /// wastes most of what it reads, so there they must be far fewer.
    pub fn applies(&self, variant: Variant, device: &DeviceInfo) -> bool {
        if variant == SHORT {
            return self.short_plan(device).is_some();
        }
        if variant == COLUMNS {
            return self.walk(device).is_ok_and(|walk| walk.are_beside);
        }
        let are_few = |walk: &Walk| {
            let per_multiprocessor = if walk.team == 1 { 8 } else { 128 };
            walk.lines < per_multiprocessor * device.multiprocessors as usize
        };
        // With a multiprocessor for each line, even a part of a tile is quicker than a wave's steps.
        let suits = |walk: Walk| {
            let is_alone = walk.lines <= device.multiprocessors as usize;
            walk.packs > if is_alone { THREADS } else { TILE_PACKS / 4 } && are_few(&walk)
        };
        variant == LINES || (!device.is_plain_cpu() && self.walk(device).is_ok_and(suits))
    }

    fn short_plan(&self, device: &DeviceInfo) -> Option<ShortPlan> {
        let (axis, shape) = (self.check().ok()?, self.x.shape());
        let is_packed = self.x.to_slice().and(self.y.as_view().to_slice()).is_some();
        // A CPU's barriers are slow.
        if !is_packed || self.x.is_empty() || device.is_plain_cpu() {
            return None;
        }
        let [outer, inner] = [&shape[..axis], &shape[axis + 1..]].map(|it| it.iter().product());
        ShortPlan::new::<T>([outer, shape[axis], inner], device)
    }

    fn walk(&self, device: &DeviceInfo) -> Result<Walk> {
        let axis = self.check()?;
        let axes = Axes::new(self.x.shape(), [self.x.strides(), self.y.strides()]);
        let (line, others) = axes.split_off(axis);
        let (others, pack_len) = (others.sorted_by(1).merged(), PACK_BYTES / size_of::<T>());
        let is_aligned = self.y.region().misalignment() == 0 && others.step_in_packs(1, pack_len);
        let packs = line.len.div_ceil(pack_len);
        let team = match device.is_plain_cpu() || others.are_columns(line, 1) {
            true => 1,
            false => (packs / 2).next_power_of_two().min(device.wave_size as usize),
        };
        let shifts = team > 1 && !is_aligned && line.strides[1] == 1;
        let steps = packs_covering(line.len, pack_len, !shifts).div_ceil(team);
        let step = |axis: &Axis<2>| axis.strides[1].unsigned_abs();
        let are_beside = others.0.last().is_some_and(|next| step(next) < step(&line));
        Ok(Walk {
            lines: others.count(),
            axes: others.after(line),
            are_beside,
            packs,
            team,
            steps,
            shifts,
        })
    }
}

struct Walk {
    axes: Axes<2>,
    lines: usize,
    are_beside: bool,
    /// In each line.
    packs: usize,
    team: usize,
    /// A team's, along a line.
    steps: usize,
    /// Whether a team passes its sums between lanes, in order to store aligned words.
    shifts: bool,
}

/// The variant applies.
pub fn enqueue<'a, F: ScanFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    mut args: Operands<'a, F::Element>,
    variant: Variant,
) -> Result<()> {
    if variant == SHORT {
        let plan = args.short_plan(stream.device().info());
        let Operands { x, y, exclusive, reverse, .. } = args;
        let slices = plan.zip(x.to_slice().zip(y.into_slice()));
        let (plan, (x, y)) = slices.ok_or_else(|| inapplicable(variant))?;
        let args = ScanShortArgs { plan, exclusive, reverse, x, y, functor };
        return ScanShort::<F>::launch(stream, args);
    }
    if args.reverse {
        let axis = args.check()?;
        args = Operands { x: args.x.flip(axis)?, y: args.y.flip(axis)?, ..args };
    }
    let Walk { axes, lines, packs, team, mut steps, shifts, .. } =
        args.walk(stream.device().info())?;
    if args.y.is_empty() {
        return Ok(());
    }
    if variant == COLUMNS {
        return scan_columns::enqueue::<F>(stream, functor, axes, (args.x, args.y), args.exclusive);
    }
    let (mut levels, mut statuses_per_line) = (0, 0);
    // Few tiles are bound by latency, so they are made short.
    let is_brief = args.y.len() * size_of::<F::Element>() <= BRIEF_BYTES;
    let blocks = if is_brief { 3 } else { 2 };
    let enough_threads = THREADS * blocks * stream.device().info().multiprocessors as usize;
    let packs_each = (lines * packs).div_ceil(enough_threads).clamp(2, TILE_PACKS / THREADS);
    if variant == TILES {
        steps = packs.div_ceil(packs_each * THREADS);
        levels = steps.next_power_of_two().ilog2().div_ceil(RADIX_BITS);
        let nodes: usize = (0..=levels).map(|level| (steps >> (RADIX_BITS * level)) + 1).sum();
        statuses_per_line = nodes * size_of::<F::Element>().div_ceil(4);
    }
    let words = usize::from(variant == TILES) + lines * statuses_per_line;
    let mut statuses = Scratch::new(words, |len| stream.scratch(len))?;
    let mut args = ScanKernelArgs {
        lines,
        steps,
        levels,
        team: team as u32,
        packs_each: packs_each as u32,
        exclusive: args.exclusive,
        shifts,
        prepares: true,
        prefetches: is_brief,
        statuses_per_line,
        // SAFETY: `args` is dropped first.
        statuses: unsafe { statuses.lend(&args.y) },
        x: axes.view(0, args.x)?,
        y: axes.view_mut(1, args.y)?,
        functor,
    };
    if variant == LINES {
        return ScanLines::<F>::launch(stream, args);
    }
    ScanTiles::<F>::launch_by_ref(stream, &mut args)?;
    ScanTiles::<F>::launch(stream, ScanKernelArgs { prepares: false, ..args })
}

#[derive(KernelArgs)]
struct ScanKernelArgs<'a, A, T: Element> {
    lines: usize,
    /// A line's tiles, or a team's steps along it.
    steps: usize,
    levels: u32,
    team: u32,
    /// Of a thread in a tile.
    packs_each: u32,
    exclusive: bool,
    shifts: bool,
    /// Whether this launch only clears the statuses, and whether it also prefetches the input.
    prepares: bool,
    prefetches: bool,
    statuses_per_line: usize,
    /// The count of tickets that were taken, and then those of each line.
    statuses: SliceMut<'a, u64>,
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    functor: A,
}

#[kernel(
    source = "tilekit/reduce/scan.hpp",
    functor = "tilekit::skeletons::scan::ScanLines",
    skeleton = ScanFn,
    constants = [THREADS, RADIX_BITS],
    max_threads = 256
)]
struct ScanLines<F>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape; lines clip at their ends, and
// a team is a power of two up to a wave.
unsafe impl<F: ScanFn> TiledKernel for ScanLines<F> {
    type Args<'a> = ScanKernelArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        let threads = if device.is_plain_cpu() { 1 } else { 128 };
        Dim3::xy(args.team, threads / args.team)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y).grid_covering(args.lines)
    }
}

#[kernel(
    source = "tilekit/reduce/scan.hpp",
    functor = "tilekit::skeletons::scan::ScanTiles",
    skeleton = ScanFn,
    constants = [THREADS, RADIX_BITS],
    max_threads = 256, min_blocks = 1
)]
struct ScanTiles<F>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape, a count of tickets and a status
// word for each node of each line's tree, which its first launch clears. There is a block for each ticket,
// lines clip at their ends, and a block waits only for earlier tickets.
unsafe impl<F: ScanFn> TiledKernel for ScanTiles<F> {
    type Args<'a> = ScanKernelArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        // A tile has fewer status words than threads.
        match args.prepares && !args.prefetches {
            true => Dim3::x(THREADS as u32).grid_covering(args.statuses.len()),
            false => Dim3::x(1).grid_covering(args.lines * args.steps),
        }
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        (args.packs_each as usize * THREADS + 1) * PACK_BYTES
    }
}
