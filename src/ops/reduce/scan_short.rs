//! Scans of short lines in a row-major tensor.

use super::scan_skeleton::ScanFn;
use crate::divisor;
use crate::ops::axes::PACK_BYTES;
use crate::prelude::*;

const THREADS: usize = 256;
/// Of a tile, where there are enough; and of one that needs it to give each thread a line.
const TILE_BYTES: [usize; 2] = [16 << 10, 40 << 10];
/// The longest line in a tile of one piece of memory, and in one of a piece for each step.
const MAX_LEN: usize = 64;
const MAX_PIECES: usize = 16;

/// See tilekit/reduce/scan_short.hpp.
#[derive(Clone, Copy, KernelArgs)]
pub struct ShortPlan {
    all_lines: usize,
    inner: usize,
    tiles_across: usize,
    by_inner: [u32; 3],
    len: u32,
    /// Of a tile.
    lines: u32,
    pieces: u32,
    /// The threads and the 16-byte slots of a piece.
    team: u32,
    piece_slots: u32,
}

impl ShortPlan {
    /// For `[outer, len, inner]`, which is not empty. `None` if the other kernels are better.
    pub fn new<T>([outer, len, inner]: [usize; 3], device: &DeviceInfo) -> Option<Self> {
        let (all_lines, line_bytes) = (outer * inner, len * size_of::<T>());
        // Lines of whole packs would all start in a few banks.
        if len > MAX_LEN || (inner == 1 && line_bytes.is_multiple_of(PACK_BYTES)) {
            return None;
        }
        let [usual, most] = TILE_BYTES.map(|bytes| bytes / line_bytes);
        let share = all_lines / (4 * device.multiprocessors as usize);
        let lines = (usual.min(share) / THREADS * THREADS).max(THREADS).min(most);
        let (lines, pieces) = if inner <= most && (inner <= lines || len > MAX_PIECES) {
            ((lines / inner).max(1) * inner, 1)
        } else if (2..=MAX_PIECES).contains(&len) {
            let tiles = inner.div_ceil(lines);
            (inner.div_ceil(tiles).next_multiple_of(32), len)
        } else {
            return None;
        };
        Some(Self {
            all_lines,
            inner,
            tiles_across: if pieces > 1 { inner.div_ceil(lines) } else { 1 },
            by_inner: divisor(inner),
            len: len as u32,
            lines: lines as u32,
            pieces: pieces as u32,
            team: (THREADS / pieces.next_power_of_two()) as u32,
            piece_slots: (lines * line_bytes / pieces).div_ceil(PACK_BYTES) as u32 + 1,
        })
    }
}

#[derive(KernelArgs)]
pub struct ScanShortArgs<'a, A, T: Element> {
    pub plan: ShortPlan,
    pub exclusive: bool,
    pub reverse: bool,
    pub x: Slice<'a, T>,
    pub y: SliceMut<'a, T>,
    pub functor: A,
}

#[kernel(
    source = "tilekit/reduce/scan_short.hpp",
    functor = "tilekit::skeletons::scan::ScanShort",
    skeleton = ScanFn,
    max_threads = 256
)]
pub struct ScanShort<F>;

// SAFETY: only the scan's `enqueue` makes the arguments, with a plan for the shape of both slices. The
// tiles cover each element once, and a block has read all of its own before it writes one.
unsafe impl<F: ScanFn> TiledKernel for ScanShort<F> {
    type Args<'a> = ScanShortArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let ShortPlan { all_lines, inner, tiles_across, lines, pieces, .. } = args.plan;
        let whole = all_lines.div_ceil(lines as usize);
        Dim3::x(1).grid_covering(if pieces == 1 { whole } else { all_lines / inner * tiles_across })
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        (args.plan.pieces * args.plan.piece_slots) as usize * PACK_BYTES
    }
}
