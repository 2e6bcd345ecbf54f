//! The kernel for a very short k.

use super::epilogue::EpilogueFn;
use super::problem::{Outline, Problem, Sizes};
use crate::ops::axes::PACK_BYTES;
use crate::prelude::*;

/// Of a thread.
const SHALLOW_ROWS: usize = 4;
const MAX_DEPTH: usize = 32;
const THREADS: usize = 128;
/// Of both strips' elements.
const MAX_BYTES: usize = 32 << 10;

/// A block's tile, or `None` if the kernel is not for this problem.
pub(super) fn tile<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<[usize; 2]> {
    let (sizes @ Sizes { batches, m, n, k }, pack_len) =
        (outline.sizes, PACK_BYTES / size_of::<F::Output>());
    let fits = (1..=MAX_DEPTH).contains(&k)
        && [batches, m, n].iter().all(|len| (1..1 << 30).contains(len));
    if !fits || !device.info().arch.starts_with("sm_") || !GemmShallow::<F>::is_available(device) {
        return None;
    }
    let across = n.div_ceil(pack_len).next_power_of_two().min(if m <= 16 { 32 } else { 16 });
    let (cols, most) =
        (across * pack_len, MAX_BYTES / (k * size_of::<<F::Input as Float>::Wide>()));
    let cols = cols.min(most.next_power_of_two() / 2);
    let rows = (THREADS * pack_len / cols * SHALLOW_ROWS).min(1 << (most - cols).ilog2());
    (sizes.tiles([rows, cols]) < 1 << 31).then_some([rows, cols])
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    Problem { a, b, c, sizes }: Problem<'a, F::Input, F::Output>,
    tile @ [rows, cols]: [usize; 2],
) -> Result<()> {
    let args = GemmShallowArgs {
        tile: tile.map(|len| len as u32),
        tiles: sizes.tiles(tile) as u32,
        down: sizes.m.div_ceil(rows) as u32,
        across: sizes.n.div_ceil(cols) as u32,
        depth: sizes.k as u32,
        inverse_depth: 1.0 / sizes.k as f32,
        a,
        b,
        functor,
        c,
    };
    GemmShallow::<F>::launch(stream, args)
}

#[derive(KernelArgs)]
struct GemmShallowArgs<'a, A, T: Element, O: Element> {
    tile: [u32; 2],
    tiles: u32,
    down: u32,
    across: u32,
    depth: u32,
    inverse_depth: f32,
    a: View<'a, T>,
    b: View<'a, T>,
    functor: A,
    c: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/gemm/shallow.hpp",
    functor = "tilekit::skeletons::gemm::Shallow",
    skeleton = EpilogueFn,
    constants = [SHALLOW_ROWS],
    archs = ["sm_80+"],
    max_threads = 128, min_blocks = 6
)]
struct GemmShallow<F>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands and its tiles. The kernel clips at the
// edges, and has shared memory for a strip of each operand. `EpilogueFn` vouches for the functor, which
// was validated.
unsafe impl<F: EpilogueFn> TiledKernel for GemmShallow<F> {
    type Args<'a> = GemmShallowArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        let [rows, cols] = args.tile;
        Dim3::xy(cols / (PACK_BYTES / size_of::<F::Output>()) as u32, rows / SHALLOW_ROWS as u32)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.tiles))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        let lines = (args.tile[0] + args.tile[1]) as usize * size_of::<<F::Input as Float>::Wide>();
        args.depth as usize * (lines + 2 * PACK_BYTES)
    }
}
