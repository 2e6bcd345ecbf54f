//! Scans down lines that lie side by side.

use super::columns::{BLOCK_THREADS, ColumnPlan};
use super::scan_skeleton::ScanFn;
use crate::ops::axes::{Axes, planned_multiprocessors};
use crate::ops::scratch::Scratch;
use crate::prelude::*;

/// The lines of a thread; half as many of 8 bytes.
const MAX_GROUP: usize = 4;
/// What it takes of them in a step.
const ROWS: usize = 8;
/// Each segment reads the totals of all before it.
const MAX_SEGMENTS: usize = 1024;
/// Of a segment, which keeps the scratch memory under 1% of the input.
const MIN_SEGMENT: usize = 256;

/// `axes` has the line first, and then at least one more. The views are not empty.
pub fn enqueue<'a, F: ScanFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    axes: Axes<2>,
    (x, y): (View<'a, F::Element>, ViewMut<'a, F::Element>),
    exclusive: bool,
) -> Result<()> {
    let (device, (line, others)) = (stream.device().info(), axes.clone().split_off(0));
    let group = MAX_GROUP.min(16 / size_of::<F::Element>());
    let plan = ColumnPlan::new(line, &others, group, &[x.region(), y.region()]);
    let lanes = (ColumnPlan::enough_threads(device) / 2 / plan.groups).min(line.len.div_ceil(ROWS));
    let blocks = planned_multiprocessors(device);
    let in_rows_of =
        |bytes: usize| plan.in_blocks(lanes, bytes / (group * size_of::<F::Element>()), device);
    // Segments read the input twice, so rows of half a cache line come first.
    let narrow @ (ColumnPlan { blocks_across, .. }, Dim3 { y: height, .. }) = in_rows_of(64);
    let is_enough = 4 * blocks_across >= 3 * blocks
        || line.len <= 4 * ROWS * height as usize
        || device.is_plain_cpu();
    // Memory is faster in longer rows, and most of all in whole ones, if segments can fill the device.
    let fills = |(plan, _): &(ColumnPlan, _)| {
        !is_enough && plan.blocks_across * (line.len / MIN_SEGMENT) >= 4 * blocks
    };
    let (plan, block) = [4096, 512].map(in_rows_of).into_iter().find(fills).unwrap_or(narrow);
    let step = block.y as usize * ROWS;
    let segments = if is_enough { 1 } else { (4 * blocks / plan.blocks_across).min(MAX_SEGMENTS) };
    let segment_len = line.len.div_ceil(segments).max(MIN_SEGMENT).next_multiple_of(step);
    let segments = line.len.div_ceil(segment_len);
    // A group's totals take up to 16 bytes.
    let words = if segments > 1 { 2 * segments * plan.groups } else { 0 };
    let mut totals = Scratch::new(words, |len| stream.scratch(len))?;
    let mut args = ScanColumnArgs {
        plan,
        segment_len,
        segments: segments - 1,
        block: [block.x, block.y],
        ahead: if line.len <= ROWS { ColumnPlan::enough_threads(device) } else { plan.groups },
        only_adds: true,
        exclusive,
        // SAFETY: `args` is dropped first.
        totals: unsafe { totals.lend(&y) },
        x: axes.view(0, x)?,
        y: axes.view_mut(1, y)?,
        functor,
    };
    if segments > 1 {
        ScanColumns::<F>::launch_by_ref(stream, &mut args)?;
    }
    ScanColumns::<F>::launch(stream, ScanColumnArgs { segments, only_adds: false, ..args })
}

#[derive(KernelArgs)]
struct ScanColumnArgs<'a, A, T: Element> {
    plan: ColumnPlan,
    segment_len: usize,
    segments: usize,
    block: [u32; 2],
    /// So many groups further on, one is fetched for a later block.
    ahead: usize,
    only_adds: bool,
    exclusive: bool,
    totals: SliceMut<'a, u64>,
    x: View<'a, T>,
    y: ViewMut<'a, T>,
    functor: A,
}

#[kernel(
    source = "tilekit/reduce/scan_columns.hpp",
    functor = "tilekit::skeletons::scan::ScanColumns",
    skeleton = ScanFn,
    constants = [MAX_GROUP, ROWS, BLOCK_THREADS],
    max_threads = 256, min_blocks = 2
)]
struct ScanColumns<F>;

// SAFETY: only `enqueue` makes the arguments, with views of one shape, a plan for them, and totals for
// each segment if there are several. A thread writes only the elements that it has read itself.
unsafe impl<F: ScanFn> TiledKernel for ScanColumns<F> {
    type Args<'a> = ScanColumnArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(args.block[0], args.block[1])
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.plan.blocks_across * args.segments)
    }
}
