//! Reordering axes that are too short for a tile: the box that a block moves, and its kernel.

use smallvec::SmallVec;

use crate::ops::axes::{Axes, Axis, PACK_BYTES};
use crate::prelude::*;
use crate::{MAX_RANK, divisor};

/// Boxes of several axes, which are read in the input's order and written in the output's.
pub const BOXES: Variant = Variant::portable("boxes");

const BOX_WORDS: usize = 2048;
const BOX_THREADS: usize = 256;
const MAX_WORD_BYTES: usize = 8;

/// Shorter runs of neighbours, in bytes, make lines and tiles slower than boxes. A line with odd ends
/// must be four times as long.
const GOOD_LINE: usize = 64;
const GOOD_RUN: usize = 96;
/// And so does a tile of fewer elements.
const GOOD_TILE: usize = 1024;

const X: usize = 0;
const Y: usize = 1;

/// A copy in words, which are several elements where both sides allow.
pub struct Boxes {
    /// In the order of the output's memory, the fastest first, each with the box's length along it.
    axes: SmallVec<[(Axis<2>, usize); MAX_RANK + 1]>,
    word_bytes: usize,
}

/// The axes of a copy that is not empty, from the output's slowest.
fn merged<T: Storage>(x: &View<'_, T>, y: &View<'_, T>) -> Axes<2> {
    Axes::new(y.shape(), [x.strides(), y.strides()]).sorted_by(Y).merged()
}

/// Whether a line, or a tile of two axes, would move only short runs.
pub fn are_needed<T: Storage>(x: &View<'_, T>, y: &View<'_, T>) -> bool {
    let (line, others) = merged(x, y).split_off_last();
    let step = |axis: &Axis<2>| axis.strides[X].unsigned_abs();
    let moving = others.0.iter().filter(|axis| step(axis) != 0);
    let Some(down) = moving.min_by_key(|axis| step(axis)).filter(|_| others.0.len() > 1) else {
        return false;
    };
    if step(&line) <= step(down) {
        let bytes = line.len * size_of::<T>();
        return bytes < GOOD_LINE * if bytes.is_multiple_of(PACK_BYTES) { 1 } else { 4 };
    }
    let run = |inner: &Axis<2>, outer: &Axis<2>, side: usize| {
        let goes_on = outer.strides[side] == inner.len as isize;
        inner.len * size_of::<T>() * if goes_on { outer.len } else { 1 }
    };
    run(down, &line, X).min(run(&line, down, Y)) < GOOD_RUN || down.len * line.len < GOOD_TILE
}

impl Boxes {
    /// `x` and `y` have one shape. `None` if the kernel is not for them.
    pub fn new<T: Storage>(x: &View<'_, T>, y: &View<'_, T>) -> Option<Self> {
        if y.is_empty() || x.shape() != y.shape() {
            return None;
        }
        let (line, others) = merged(x, y).split_off_last();
        let strides = others.0.iter().flat_map(|axis| axis.strides).map(isize::unsigned_abs);
        let starts = [x, y].map(|view| view.region().misalignment() / size_of::<T>());
        let first = if line.strides == [1, 1] { line.len } else { 1 };
        let bits = strides.chain(starts).fold(first, |bits, each| bits | each);
        let joined = (1 << bits.trailing_zeros()).min(MAX_WORD_BYTES / size_of::<T>());
        let in_words = |axis: &Axis<2>| Axis {
            strides: axis.strides.map(|stride| stride / joined as isize),
            ..*axis
        };
        let all = [Axis { len: line.len / joined, ..line }].into_iter();
        let axes = all.chain(others.0.iter().rev().map(in_words)).map(|axis| (axis, 1)).collect();
        let mut boxes = Self { axes, word_bytes: joined * size_of::<T>() };
        boxes.grow();
        let reach = |side: usize| {
            let steps = boxes
                .axes
                .iter()
                .map(|(axis, len)| axis.strides[side].unsigned_abs().saturating_mul(len - 1));
            steps.fold(0, usize::saturating_add)
        };
        (boxes.count() < 1 << 31 && reach(X).max(reach(Y)) < 1 << 31).then_some(boxes)
    }

    /// The places of the axes, from one side's fastest.
    fn order(&self, side: usize) -> SmallVec<[usize; MAX_RANK + 1]> {
        let mut order = SmallVec::<[usize; MAX_RANK + 1]>::from_iter(0..self.axes.len());
        order.sort_by_key(|&axis| self.axes[axis].0.strides[side].unsigned_abs());
        order
    }

    /// Lengthens whichever side has the shorter run, so each side cuts at most one axis.
    fn grow(&mut self) {
        let orders = [X, Y].map(|side| self.order(side));
        loop {
            let words: usize = self.axes.iter().map(|(_, len)| len).product();
            let ends = orders.iter().filter_map(|order| {
                let whole = order.iter().position(|&it| self.axes[it].1 < self.axes[it].0.len)?;
                let run: usize = order[..=whole].iter().map(|&it| self.axes[it].1).product();
                let (axis, len) = self.axes[order[whole]];
                let longer = (2 * len).min(axis.len).min(BOX_WORDS / (words / len));
                (longer > len).then_some((run, order[whole], longer))
            });
            let Some((_, axis, longer)) = ends.min() else { break };
            self.axes[axis].1 = longer;
        }
    }

    fn count(&self) -> usize {
        self.axes.iter().map(|(axis, len)| axis.len.div_ceil(*len)).product()
    }

    /// The views are those that it was made for.
    pub fn enqueue<T: Storage>(
        &self,
        stream: &Stream,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        let (mut sides, mut steps) =
            (SmallVec::<[_; MAX_RANK + 1]>::new(), [BoxStep::default(); 8]);
        let (mut slots, mut units, mut rank) = (1, [1, 1 << 16].into_iter(), 0);
        for &(axis, len) in &self.axes {
            let unit = if 1 < len && len < axis.len { units.next().unwrap_or(0) } else { 0 };
            sides.push((len, unit, slots));
            slots *= len as u32;
            if len < axis.len {
                let [from, to] = axis.strides.map(|stride| (stride * len as isize) as i64);
                let [lasts, lasts_at_end] =
                    [len, axis.len].map(|end| ((end - 1) % len) as u32 * unit);
                let count = divisor(axis.len.div_ceil(len));
                steps[rank] = BoxStep { from, to, count, lasts, lasts_at_end };
                rank += 1;
            }
        }
        // Boxes that write parts of one sector then run at one time.
        steps[..rank].sort_by_key(|step| step.to.abs());
        let walk = |side: usize| {
            let mut walk = [BoxSide::default(); 8];
            let used = self.order(side).into_iter().filter(|&axis| sides[axis].0 > 1);
            for (own, axis) in walk.iter_mut().zip(used) {
                let ((len, unit, slots), stride) = (sides[axis], self.axes[axis].0.strides[side]);
                *own = BoxSide { len: divisor(len), stride: stride as i32, unit, slots };
            }
            walk
        };
        let start = |side: usize| {
            let back =
                self.axes.iter().map(|(it, _)| it.strides[side].min(0) * (it.len - 1) as isize);
            back.sum::<isize>().unsigned_abs()
        };
        let args = PermuteBoxesArgs {
            sides: sides.iter().filter(|side| side.0 > 1).count() as u32,
            rank: rank as u32,
            boxes: self.count() as u32,
            x_start: start(X),
            y_start: start(Y),
            // SAFETY: the kernel touches the views' elements alone.
            x: unsafe { x.span() }.into_bytes(),
            // SAFETY: likewise, and it writes whole ones.
            y: unsafe { y.span_bytes() },
            reading: walk(X),
            steps,
            writing: walk(Y),
        };
        match self.word_bytes {
            1 => PermuteBoxes::<1, 3>::launch(stream, args),
            2 => PermuteBoxes::<2, 3>::launch(stream, args),
            4 => PermuteBoxes::<4, 3>::launch(stream, args),
            _ => PermuteBoxes::<8, 2>::launch(stream, args),
        }
    }
}

/// An axis within a box.
#[derive(Clone, Copy, Default, KernelArgs)]
struct BoxSide {
    /// As a divisor.
    len: [u32; 3],
    stride: i32,
    /// What a step adds to a spot's `places`, and to its slot.
    unit: u32,
    slots: u32,
}

/// An axis along which boxes follow each other.
#[derive(Clone, Copy, Default, KernelArgs)]
struct BoxStep {
    from: i64,
    to: i64,
    /// As a divisor.
    count: [u32; 3],
    /// Its part of a corner's `lasts`.
    lasts: u32,
    lasts_at_end: u32,
}

/// Strides and starts count words, and the fastest axis comes first.
#[derive(KernelArgs)]
struct PermuteBoxesArgs<'a> {
    sides: u32,
    rank: u32,
    boxes: u32,
    x_start: usize,
    y_start: usize,
    x: Slice<'a, u8>,
    y: SliceMut<'a, u8>,
    reading: [BoxSide; 8],
    steps: [BoxStep; 8],
    writing: [BoxSide; 8],
}

/// So many blocks stay on each multiprocessor.
#[kernel(
    source = "device/ops/elementwise/boxes.hpp",
    constants = [BOX_WORDS, BOX_THREADS],
    (WORD_BYTES, BLOCKS) = [(1, 3), (2, 3), (4, 3), (8, 2)],
    max_threads = 256, min_blocks = BLOCKS
)]
struct PermuteBoxes<const WORD_BYTES: usize, const BLOCKS: u32>;

// SAFETY: only `Boxes::enqueue` makes the arguments, from two views of one shape and the slices that span
// them. The boxes cover each word once and are clipped at the edges, and the words are aligned.
unsafe impl<const WORD_BYTES: usize, const BLOCKS: u32> TiledKernel
    for PermuteBoxes<WORD_BYTES, BLOCKS>
{
    type Args<'a> = PermuteBoxesArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(BOX_THREADS as u32)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.boxes.min(BLOCKS * device.multiprocessors)))
    }
}
