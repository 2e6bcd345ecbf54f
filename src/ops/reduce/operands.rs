//! The views of a reduction, and how its work is dealt out. That sets the order of a sum, so it
//! depends on no address.

use smallvec::SmallVec;

use super::axis_set::AxisSet;
use super::columns::{BLOCK_THREADS, ColumnPlan};
use crate::ops::axes::{Axes, Axis, PACK_BYTES, planned_multiprocessors};
use crate::prelude::*;

/// Threads for several lines that lie side by side, and for long ones a second launch.
pub const COLUMNS: Variant = Variant::portable("columns");
/// Several teams for each output, and a second launch that merges them.
pub const SPLIT: Variant = Variant::portable("split");
/// A team for each output.
pub const WHOLE: Variant = Variant::portable("whole");
pub const VARIANTS: &[Variant] = &[COLUMNS, SPLIT, WHOLE];

/// Lines that together are narrower than this share a block with those of the next axis, and each lane takes so many.
const SLAB_BYTES: usize = 128;
const SLAB_LANE_ELEMENTS: usize = 64;

pub const MAX_THREADS: usize = 512;
/// What a lane of a wave of 32 loads at once from a contiguous line, and from any other.
pub const PACKS_IN_FLIGHT: usize = 4;
pub const ELEMENTS_IN_FLIGHT: usize = 16;
/// And of its columns.
pub const ROWS_IN_FLIGHT: usize = 4;
/// Of one thread. More accumulators would not fit the registers.
pub const MAX_COLUMNS: usize = 8;

/// The most elements that one thread folds in a row, which bounds the rounding of a sum.
const MAX_RUN: usize = 4096;
/// About the same for columns, which are not folded in batches.
const COLUMN_RUN: usize = 64;
/// Of an input that is over in a few trips to memory, and the rows that a thread then takes to spare
/// a second launch.
const SMALL_BYTES: usize = 4 << 20;
const FEW_ROWS: usize = 16;
/// Of a line that a thread reads as a column, beside others.
const SHORT_LINE_BYTES: usize = 28;
/// The batches of a thread that make up for its team's start and its merging.
const LONG_SHARE: usize = 8;
/// Input for each byte of scratch memory, which keeps that under 1%.
const INPUT_PER_SCRATCH: usize = 128;

#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Storage, O: Storage> {
    pub x: View<'a, T>,
    pub y: ViewMut<'a, O>,
    /// `None` is all of them.
    pub axes: Option<AxisSet>,
}

/// What a plan depends on in a functor.
#[derive(Clone, Copy)]
pub struct Needs {
    pub accumulator_bytes: usize,
    pub uses_index: bool,
}

impl Needs {
    /// The fewest elements that may have a partial result of their own.
    fn least_len<T>(self) -> usize {
        INPUT_PER_SCRATCH * self.accumulator_bytes / size_of::<T>()
    }
}

pub fn column_pack_len<T>() -> usize {
    (PACK_BYTES / size_of::<T>()).min(MAX_COLUMNS)
}

fn is_beside(across: &Axis<2>, line: &Axis<2>) -> bool {
    across.strides[0].unsigned_abs() < line.strides[0].unsigned_abs()
}

fn is_round(across: &Axis<2>, pack_len: usize) -> bool {
    across.strides[0] == 1 && across.len.is_multiple_of(pack_len)
}

/// Each output folds `lines` lines. A team takes one segment of every `line_groups`th of them.
pub struct Deal {
    /// The line, then the axes over lines.
    pub x: Axes<2>,
    pub y: Axes<2>,
    pub lines: usize,
    pub line_groups: usize,
    pub segments: usize,
    pub segment_len: usize,
    pub block: Dim3,
    pub columns: ColumnPlan,
    /// Whether one team may fold all of an output.
    fits_a_team: bool,
}

impl<T: Storage, O: Storage> Operands<'_, T, O> {
    /// Gives the number of elements behind each output.
    pub fn check(&self) -> Result<usize> {
        let (x, y) = (self.x.shape(), self.y.shape());
        let Some(axes) = self.axes else {
            let problem = || format!("is {y:?}; a reduction of all axes gives one element");
            return (self.y.len() == 1)
                .then_some(self.x.len())
                .ok_or_else(|| Error::invalid_argument("y", problem()));
        };
        axes.check(x, y)?;
        Ok((0..x.len()).filter(|&axis| axes.contains(axis)).map(|axis| x[axis]).product())
    }

    pub fn applies(&self, variant: Variant, needs: Needs, device: &DeviceInfo) -> bool {
        if variant == COLUMNS {
            return self.by_columns(needs, device).is_some();
        }
        let deal = self.deal(SPLIT, needs, device);
        if variant == SPLIT { deal.parts() > 1 } else { deal.parts() == 1 || deal.fits_a_team }
    }

    /// A team for each line, where that is faster than columns of single elements.
    pub fn prefers(&self, needs: Needs, device: &DeviceInfo) -> Option<Variant> {
        self.axes.filter(|_| !self.x.is_empty() && !device.is_plain_cpu())?;
        let (line, others, y) = self.axes(needs.uses_index);
        let (across, pack_len) = (others.0.last()?, column_pack_len::<T>());
        if others.count() != y.count() || !is_beside(across, &line) || is_round(across, pack_len) {
            return None;
        }
        let parts = self.deal(SPLIT, needs, device).parts();
        let is_better = if self.is_small() {
            // A thread for each column has far less code to run through, if all are resident.
            line.len <= FEW_ROWS && others.count() <= ColumnPlan::enough_threads(device)
        } else {
            // With so many single elements in a row, a thread has too few rows in flight.
            let fills = 4 * parts * others.count() >= ColumnPlan::enough_threads(device);
            pack_len > 4 && across.len >= BLOCK_THREADS && fills && line.len > FEW_ROWS
        };
        is_better.then_some(if parts > 1 { SPLIT } else { WHOLE })
    }

    fn is_small(&self) -> bool {
        self.x.len().saturating_mul(size_of::<T>()) <= SMALL_BYTES
    }

    /// The line, the axes over lines, and those of `y`. Operand 0 is `x`.
    fn axes(&self, uses_index: bool) -> (Axis<2>, Axes<2>, Axes<2>) {
        let axes = Axes::new(self.x.shape(), [self.x.strides(), &[]]);
        let is_reduced = |axis: usize| self.axes.is_none_or(|set| set.contains(axis));
        let (mut reduced, mut kept) = (Axes(SmallVec::new()), Axes(SmallVec::new()));
        for (index, mut axis) in axes.0.into_iter().enumerate() {
            if is_reduced(index) {
                reduced.0.push(axis);
                continue;
            }
            let place = if self.y.rank() == self.x.rank() { index } else { kept.0.len() };
            axis.strides[1] = self.y.strides()[place];
            kept.0.push(axis);
        }
        let reduced = match uses_index {
            _ if reduced.count() == 0 => Axes::new(&[0], [&[1], &[]]),
            _ if reduced.0.len() == 1 && self.axes.is_some() => reduced,
            true => reduced.merged(),
            false => reduced.sorted_by(0).merged(),
        };
        let ((line, lines), kept) = (reduced.split_off_last(), kept.sorted_by(0).merged());
        (line, Axes(kept.0.iter().chain(&lines.0).copied().collect()), kept)
    }

    /// For lines that lie side by side, or are too short for a team.
    fn by_columns(&self, needs: Needs, device: &DeviceInfo) -> Option<Deal> {
        let (line, others, y) = self.axes(needs.uses_index);
        let (across, pack_len) = (others.0.last()?, column_pack_len::<T>());
        let is_short = line.len * size_of::<T>() <= SHORT_LINE_BYTES && across.len >= 1024;
        let slot_bytes = BLOCK_THREADS * pack_len * needs.accumulator_bytes;
        let fits = slot_bytes <= device.max_shared_bytes;
        if !((is_beside(across, &line) || is_short)
            && fits
            && self.axes.is_some()
            && others.count() == y.count()
            && !self.x.is_empty())
        {
            return None;
        }
        let plan = ColumnPlan::new(line, &others, pack_len, &[self.x.region()]);
        // The threads that share a group. With many more than are resident, the last round is short.
        let to_fill =
            (ColumnPlan::enough_threads(device) / plan.groups).min(line.len / ROWS_IN_FLIGHT);
        let lanes = to_fill.max(line.len.div_ceil(COLUMN_RUN)).max(1);
        // A second launch takes longer than a few more trips to memory do.
        let is_small = self.is_small();
        // Single elements need more threads side by side to fill their cache lines.
        let is_round = is_round(across, pack_len);
        // Yet scratch memory limits the segments, and then only a taller block fills the device.
        let most_segments = (line.len / needs.least_len::<T>()).max(1);
        let filling = BLOCK_THREADS / (lanes / most_segments).next_power_of_two();
        let narrowest = if is_round { 16 } else { (512 / size_of::<T>()).min(filling).max(8) };
        let is_slab = is_beside(across, &line)
            && across.len * size_of::<T>() < SLAB_BYTES
            && others.0.len() > 1
            && !device.is_plain_cpu();
        let (columns, block) = match is_slab {
            true => plan.in_slabs(lanes.max(line.len / SLAB_LANE_ELEMENTS)),
            false => plan.in_blocks(lanes, if is_small { 2 } else { narrowest }, device),
        };
        let height = block.y as usize;
        let most = if is_small && line.len <= height * FEW_ROWS { 1 } else { most_segments };
        let segment_len = line.len.div_ceil((lanes / height).clamp(1, most));
        Some(Deal {
            x: others.after(line),
            y,
            lines: 1,
            line_groups: 1,
            segments: line.len.div_ceil(segment_len),
            segment_len,
            block,
            columns,
            fits_a_team: false,
        })
    }

    pub fn deal(&self, variant: Variant, needs: Needs, device: &DeviceInfo) -> Deal {
        if let Some(deal) = (variant == COLUMNS).then(|| self.by_columns(needs, device)).flatten() {
            return deal;
        }
        let (line, others, y) = self.axes(needs.uses_index);
        let (all_lines, len) = (others.count().max(1), line.len);
        let lines = all_lines / y.count().max(1);
        let batch = if line.strides[0] == 1 {
            PACKS_IN_FLIGHT * PACK_BYTES / size_of::<T>()
        } else {
            ELEMENTS_IN_FLIGHT
        };
        // Neighbouring teams have neighbouring outputs.
        let beside = if y.0.is_empty() { &others } else { &y };
        let team = match device.is_plain_cpu() || beside.are_columns(line, 0) {
            true => 1,
            // The largest blocks read fastest, unless their registers leave room for too few.
            false if needs.accumulator_bytes <= 4 && len >= MAX_THREADS * batch * LONG_SHARE => {
                MAX_THREADS
            }
            false => {
                // Few lines are bound by latency, so they get as many threads as they can use.
                let spare = ColumnPlan::enough_threads(device) / all_lines;
                let useful = if line.strides[0] == 1 { len * PACKS_IN_FLIGHT / batch } else { len };
                // Packs at odd addresses are taken one at a time, so a thread has fewer.
                let is_odd =
                    line.strides[0] == 1 && !(len * size_of::<T>()).is_multiple_of(PACK_BYTES);
                let for_odd = if is_odd { len.div_ceil(batch).min(4) } else { 0 };
                (len / (batch * 2))
                    .max(for_odd)
                    .max(spare.min(useful))
                    .next_power_of_two()
                    .min(BLOCK_THREADS)
            }
        };
        let (teams, enough_threads) = match device.is_plain_cpu() {
            true => (1, 4 * planned_multiprocessors(device)),
            false => {
                let resident = device.multiprocessors * device.max_threads_per_multiprocessor;
                ((BLOCK_THREADS / team).max(1), 2 * resident as usize)
            }
        };
        let least = needs.least_len::<T>().max(2 * team * batch);
        let for_threads = (enough_threads / (all_lines * team)).min(len / least);
        // More rounds of blocks make the last one, which leaves the device part idle, shorter.
        let long = least.max(LONG_SHARE * team * batch);
        let for_rounds = (4 * enough_threads / (all_lines * team)).min(len / long);
        let segments = for_threads.max(for_rounds).max(len.div_ceil(team * MAX_RUN)).max(1);
        let segment_len = len.div_ceil(segments).max(1).next_multiple_of(team * batch);
        let segments = len.div_ceil(segment_len).max(1);
        let per_line = len.min(segment_len);
        let for_threads = (enough_threads / (segments * team)).min(lines * per_line / least);
        let line_groups = for_threads.max(lines * per_line / (team * MAX_RUN)).clamp(1, lines);

        let fits_a_team = lines * len <= team * MAX_RUN;
        let block = Dim3::xy(team as u32, teams as u32);
        let deal = Deal {
            x: others.after(line),
            y,
            lines,
            line_groups,
            segments,
            segment_len,
            block,
            columns: ColumnPlan::default(),
            fits_a_team,
        };
        match variant {
            WHOLE => Deal { line_groups: 1, segments: 1, segment_len: len, ..deal },
            _ => deal,
        }
    }
}

impl Deal {
    pub fn parts(&self) -> usize {
        self.line_groups * self.segments
    }

    /// With many outputs, small teams have dense accesses.
    pub fn merging_block(&self, device: &DeviceInfo) -> Dim3 {
        let is_short = self.parts() <= 256;
        if is_short && device.is_plain_cpu() {
            return Dim3::x(1);
        }
        let most = if self.y.count() >= 1024 { 8 } else { MAX_THREADS };
        let team = (self.parts() / 8).next_power_of_two().min(most);
        Dim3::xy(team as u32, (BLOCK_THREADS / team).max(1) as u32)
    }
}
