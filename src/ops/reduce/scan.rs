//! Running sums.

use std::marker::PhantomData;

use super::scan_columns;
use crate::Checked;
use crate::ops::axes::{Axes, Axis, PACK_BYTES, packs_covering};
use crate::ops::checks::{check_same_shape, checked_axis};
use crate::ops::scratch::Scratch;
use crate::ops::{Fill, FillArgs};
use crate::prelude::*;

/// Blocks for lines that lie side by side.
const COLUMNS: Variant = Variant::portable("columns");
/// A block for each tile of a long line.
const TILES: Variant = Variant::portable("tiles");
/// A team for each line.
const LINES: Variant = Variant::portable("lines");

const THREADS: usize = 256;
/// Five such tiles fill the shared memory of a Hopper multiprocessor.
const TILE_PACKS: usize = 11 * THREADS;
/// Of an input that is over in a few trips to memory. Fetching more of it early slows the tickets.
const BRIEF_BYTES: usize = 4 << 20;
/// A node of the tree of sums has a child for each lane.
const RADIX_BITS: u32 = 5;

/// Running sums along one axis. The order of the additions is fixed, so a
/// result repeats bit for bit, at any address.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let mut y = [0; 4];
/// Scan::run(ScanArgs::new(&[1, 2, 3, 4], &mut y).exclusive())?;
/// assert_eq!(y, [0, 1, 3, 6]);
/// # Ok::<(), Error>(())
/// ```
pub struct Scan<T>(PhantomData<fn() -> T>);

/// The arguments of [`Scan`].
#[derive(Debug, OpArgs)]
pub struct ScanArgs<'a, T: Element> {
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    axis: Option<usize>,
    exclusive: bool,
}

impl<'a, T: Element> ScanArgs<'a, T> {
    /// Each element of `y` is the sum of `x` along the last axis, up to and including that index.
    pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Self {
        Self { x: x.into(), y: y.into(), axis: None, exclusive: false }
    }

    /// The sums replace `x`.
    pub fn in_place(x: impl Into<ViewMut<'a, T>>) -> Self {
        let y = x.into();
        // SAFETY: an element is read, by the team or block that writes it, before it is written.
        Self::new(unsafe { y.alias() }, y)
    }

    /// Along this axis.
    pub fn axis(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// Leaves each element out of its own sum, so that a line starts with 0.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    fn walk(&self, device: &DeviceInfo) -> Result<Walk> {
        check_same_shape(("x", self.x.shape()), ("y", self.y.shape()))?;
        let axis = checked_axis(self.axis, self.x.shape())?;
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

impl<T: Element> Launch for Scan<T> {
    type Arguments<'a> = ScanArgs<'a, T>;

    const VARIANTS: &'static [Variant] = &[COLUMNS, TILES, LINES];

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_same_shape(("x", args.x.shape()), ("y", args.y.shape()))?;
        checked_axis(args.axis, args.x.shape()).map(drop)
    }

    /// Tiles are for lines that are too few to fill the device with a team each. A tile of a column
    /// wastes most of what it reads, so there they must be far fewer.
    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        let device = device.info();
        if variant == COLUMNS {
            return args.walk(device).is_ok_and(|walk| walk.are_beside);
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
        variant == LINES || (!device.is_plain_cpu() && args.walk(device).is_ok_and(suits))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let Walk { axes, lines, packs, team, mut steps, shifts, .. } =
            args.walk(stream.device().info())?;
        if args.y.is_empty() {
            return Ok(());
        }
        if variant == COLUMNS {
            return scan_columns::enqueue(stream, axes, (args.x, args.y), args.exclusive);
        }
        let (mut levels, mut statuses_per_line) = (0, 0);
        // Few tiles are bound by latency, so they are made short.
        let is_brief = args.y.len() * size_of::<T>() <= BRIEF_BYTES;
        let blocks = if is_brief { 4 } else { 2 } * stream.device().info().multiprocessors;
        let enough_threads = THREADS * blocks as usize;
        let packs_each = (lines * packs).div_ceil(enough_threads).clamp(2, TILE_PACKS / THREADS);
        if variant == TILES {
            steps = packs.div_ceil(packs_each * THREADS);
            levels = steps.next_power_of_two().ilog2().div_ceil(RADIX_BITS);
            let nodes: usize = (0..=levels).map(|level| (steps >> (RADIX_BITS * level)) + 1).sum();
            statuses_per_line = nodes * size_of::<T>().div_ceil(4);
        }
        let words = usize::from(variant == TILES) + lines * statuses_per_line;
        let mut statuses = Scratch::new(words, |len| {
            // A kernel, which the next can start behind, is sooner done than the driver's fill.
            let mut cleared = stream.scratch::<u64>(len)?;
            Fill::launch(stream, FillArgs::new(0, cleared.as_slice_mut().into_bytes()))?;
            Ok(cleared)
        })?;
        let args = ScanKernelArgs {
            lines,
            steps,
            levels,
            team: team as u32,
            packs_each: packs_each as u32,
            exclusive: args.exclusive,
            shifts,
            prefetches: is_brief,
            statuses_per_line,
            // SAFETY: `args` is dropped first.
            statuses: unsafe { statuses.lend(&args.y) },
            x: axes.view(0, args.x)?,
            y: axes.view_mut(1, args.y)?,
        };
        if variant == TILES {
            ScanTiles::launch(stream, args)
        } else {
            ScanLines::launch(stream, args)
        }
    }
}

#[derive(KernelArgs)]
struct ScanKernelArgs<'a, T: Element> {
    lines: usize,
    /// A line's tiles, or a team's steps along it.
    steps: usize,
    levels: u32,
    team: u32,
    /// Of a thread in a tile.
    packs_each: u32,
    exclusive: bool,
    shifts: bool,
    prefetches: bool,
    statuses_per_line: usize,
    /// The count of tickets that were taken, and then those of each line.
    statuses: SliceMut<'a, u64>,
    x: View<'a, T>,
    y: ViewMut<'a, T>,
}

#[kernel(source = "device/ops/reduce/scan.hpp", T = [f32, f64, f16, bf16, i32, u32, i64, u8], max_threads = 256)]
struct ScanLines<T>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape; lines clip at their ends, and
// a team is a power of two up to a wave.
unsafe impl<T: Element> TiledKernel for ScanLines<T> {
    type Args<'a> = ScanKernelArgs<'a, T>;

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
    source = "device/ops/reduce/scan.hpp",
    constants = [THREADS, RADIX_BITS],
    T = [f32, f64, f16, bf16, i32, u32, i64, u8],
    max_threads = 256, min_blocks = 1
)]
struct ScanTiles<T>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape, a cleared count of tickets,
// and a cleared status word for each node of each line's tree. There is a block for each ticket, lines
// clip at their ends, and a block waits only for earlier tickets.
unsafe impl<T: Element> TiledKernel for ScanTiles<T> {
    type Args<'a> = ScanKernelArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.lines * args.steps)
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        (args.packs_each as usize * THREADS + 1) * PACK_BYTES
    }
}
