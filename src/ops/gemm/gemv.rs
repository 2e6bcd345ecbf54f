//! The kernel for one row of 16-bit floats, whose time is that of reading `b`.

use super::epilogue::{EpilogueFn, reborrow};
use super::few;
use super::problem::{Outline, Problem, Sizes};
use super::small::has_rows_of_packs;
use crate::ops::axes::{PACK_BYTES, planned_multiprocessors};
use crate::ops::padding::in_whole_packs;
use crate::prelude::*;

/// Of weights with k last, that a block reads.
pub const GEMV_ROWS: usize = 4;
const MIN_THREADS: usize = 256;
const MAX_THREADS: usize = 512;
/// The threads that a multiprocessor has registers for.
const RESIDENT: usize = 1024;

/// How a launch reads so many rows of weights.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct GemvPlan {
    /// The first round, which can start while the kernel before still runs.
    early_blocks: u32,
    /// Of each of their rows.
    ahead_bytes: u32,
    streams: bool,
    pub threads: u32,
    pub blocks: u32,
}

impl GemvPlan {
    pub fn new<T>(rows: usize, k: usize, device: &DeviceInfo) -> Self {
        let (blocks, room) = (rows.div_ceil(GEMV_ROWS), RESIDENT * planned_multiprocessors(device));
        // Enough to fill the card, while each has two packs of a row.
        let wanted = (room / blocks).min(k * size_of::<T>() / PACK_BYTES / 2);
        let threads = 1 << wanted.clamp(MIN_THREADS, MAX_THREADS).ilog2();
        let early_blocks = blocks.min(room / threads);
        Self {
            early_blocks: early_blocks as u32,
            ahead_bytes: few::ahead::<T>(early_blocks * GEMV_ROWS, k) * size_of::<T>() as u32,
            streams: device.streams(rows * k * size_of::<T>()),
            threads: threads as u32,
            blocks: blocks as u32,
        }
    }

    /// Whether the rows keep the threads of a block busy, and the blocks those of the card.
    pub fn fills<T>(rows: usize, k: usize, device: &DeviceInfo) -> bool {
        k >= MIN_THREADS * PACK_BYTES / size_of::<T>()
            && rows >= 2 * GEMV_ROWS * planned_multiprocessors(device)
    }
}

pub(super) fn applies<F: EpilogueFn>(outline: &Outline, device: &Device) -> bool {
    let Sizes { batches, m, n, k } = outline.sizes;
    size_of::<F::Input>() == 2
        && [batches, m, k % 8] == [1, 1, 0]
        && [n, k].iter().all(|len| (1..1 << 30).contains(len))
        && [&outline.a, &outline.b].into_iter().all(has_rows_of_packs)
        && Gemv::<F>::is_available(device)
}

pub(super) fn is_faster<F: EpilogueFn>(outline: &Outline, device: &Device) -> bool {
    GemvPlan::fills::<F::Input>(outline.sizes.n, outline.sizes.k, device.info())
        && applies::<F>(outline, device)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
) -> Result<()> {
    let Problem { a, b, c, sizes: Sizes { n, k, .. } } = problem;
    let mut room = None;
    let a = in_whole_packs(stream, a, &mut room)?;
    let args = GemvArgs {
        plan: GemvPlan::new::<F::Input>(n, k, stream.device().info()),
        n: n as u32,
        k: k as u32,
        b_stride: b.strides()[b.rank() - 2] as u32,
        // SAFETY: the kernel reads only the views' elements, and only this launch holds the slices.
        a: unsafe { a.span() },
        // SAFETY: likewise.
        b: unsafe { b.span() },
        c_stride: c.strides()[c.rank() - 1] as i64,
        functor: reborrow::<F>(&mut functor),
        c,
    };
    Gemv::<F>::launch(stream, args)
}

#[derive(KernelArgs)]
struct GemvArgs<'a, A, T: Element, O: Element> {
    plan: GemvPlan,
    n: u32,
    k: u32,
    b_stride: u32,
    a: Slice<'a, T>,
    b: Slice<'a, T>,
    c_stride: i64,
    functor: A,
    c: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/gemm/gemv.hpp",
    functor = "tilekit::skeletons::gemm::Gemv",
    skeleton = EpilogueFn,
    constants = [GEMV_ROWS],
    archs = ["sm_80+"],
    max_threads = 512, min_blocks = 2
)]
struct Gemv<F>;

// SAFETY: only `enqueue` makes the arguments: one product of one row, whose inputs have rising rows of whole
// packs, and whose `a` is aligned. Each block stores its own columns, clipped at the edge. `EpilogueFn` vouches for the functor,
// which was validated.
unsafe impl<F: EpilogueFn> TiledKernel for Gemv<F> {
    type Args<'a> = GemvArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.plan.threads)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.plan.blocks))
    }
}
