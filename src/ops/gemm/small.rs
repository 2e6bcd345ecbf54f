//! The kernel for one small, aligned product, whose time is a few trips to memory.

use super::epilogue::{EpilogueFn, reborrow};
use super::problem::{Outline, Problem, Sizes};
use crate::Layout;
use crate::ops::padding::in_whole_packs;
use crate::prelude::*;

/// Of a tile.
pub(super) const COLS: usize = 32;
/// The stretch of k that a warp loads at once.
const DEPTH: usize = 64;
/// Of the sums in shared memory.
const PITCH: usize = COLS + 8;

/// Small tiles read their operands many times. Past so many bytes, larger tiles are faster.
const MAX_TRAFFIC: usize = 16 << 20;
/// A block's warps take this much in two trips.
const MAX_K: usize = 2048;

/// Of 16-bit elements, wherever the first starts.
pub(super) fn has_rows_of_packs(layout: &Layout) -> bool {
    match (layout.shape(), layout.strides()) {
        ([.., len, _], [.., step, 1]) => *len == 1 || (0..1 << 31).contains(step) && step % 8 == 0,
        _ => false,
    }
}

/// The rows of a tile, or `None` if the kernel is not for this problem.
pub(super) fn rows<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<usize> {
    let (Sizes { batches, m, n, k }, info) = (outline.sizes, device.info());
    let is_small = batches == 1 && m.max(n) <= 1 << 16 && (8..=MAX_K).contains(&k);
    if size_of::<F::Input>() != 2 || !info.arch.starts_with("sm_") || !is_small || k % 8 != 0 {
        return None;
    }
    let tiles = |rows: usize| m.div_ceil(rows) * n.div_ceil(COLS);
    let rows = if m <= 16 || tiles(16) <= info.multiprocessors as usize { 16 } else { 32 };
    let applies = tiles(rows) * (rows.min(m) + COLS) * k * 2 <= MAX_TRAFFIC
        && tiles(rows) <= 4 * info.multiprocessors as usize
        && [&outline.a, &outline.b].into_iter().all(has_rows_of_packs)
        && GemmSmall::<F, 32>::is_available(device);
    applies.then_some(rows)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    rows: usize,
) -> Result<()> {
    let Problem { a, b, c, sizes: Sizes { m, n, k, .. } } = problem;
    let (mut room_a, mut room_b) = (None, None);
    let (a, b) = (in_whole_packs(stream, a, &mut room_a)?, in_whole_packs(stream, b, &mut room_b)?);
    let last_two = |strides: &[isize]| [2, 1].map(|back| strides[strides.len() - back] as i64);
    // The kernel takes slices and unsigned strides, as every line of its arguments costs it a trip.
    let args = GemmSmallArgs {
        m: m as u32,
        n: n as u32,
        k: k as u32,
        a_stride: last_two(a.strides())[0] as u32,
        b_stride: last_two(b.strides())[0] as u32,
        // SAFETY: the kernel reads only the elements of each row.
        a: unsafe { a.span() },
        // SAFETY: likewise.
        b: unsafe { b.span() },
        c_strides: last_two(c.strides()),
        functor: reborrow::<F>(&mut functor),
        c,
    };
    if rows == 16 {
        GemmSmall::<F, 16>::launch(stream, args)
    } else {
        GemmSmall::<F, 32>::launch(stream, args)
    }
}

#[derive(KernelArgs)]
struct GemmSmallArgs<'a, A, T: Element, O: Element> {
    m: u32,
    n: u32,
    k: u32,
    a_stride: u32,
    b_stride: u32,
    a: Slice<'a, T>,
    b: Slice<'a, T>,
    c_strides: [i64; 2],
    functor: A,
    c: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/gemm/small.hpp",
    functor = "tilekit::skeletons::gemm::Small",
    skeleton = EpilogueFn,
    constants = [COLS, DEPTH, PITCH],
    ROWS = [16, 32],
    archs = ["sm_80+"],
    max_threads = 512, min_blocks = 1
)]
struct GemmSmall<F, const ROWS: u32>;

// SAFETY: only `enqueue` makes the arguments: one product whose inputs have rising rows of whole,
// aligned packs. The kernel clips at the edges, and each warp has shared memory for its sums.
// `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn, const ROWS: u32> TiledKernel for GemmSmall<F, ROWS> {
    type Args<'a> = GemmSmallArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    /// A warp for each stretch of k, or for as many of them as the others have.
    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        let stretches = args.k.div_ceil(DEPTH as u32);
        Dim3::x(32 * stretches.div_ceil(stretches.div_ceil(16)).max(4))
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::xy(args.n.div_ceil(COLS as u32), args.m.div_ceil(ROWS)))
    }

    fn dynamic_shared_bytes(_args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> usize {
        (block.x / 32 * ROWS) as usize * PITCH * size_of::<f32>()
    }
}
