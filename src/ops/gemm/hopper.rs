//! The kernel for sm_90.

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::{Outline, Problem, Sizes};
use super::tiling::{Demand, STEP, Tiling};
use super::work::GemmWork;
use crate::Layout;
use crate::ops::padding::{distinct, padded_copy};
use crate::ops::scratch::prolong;
use crate::prelude::*;

/// Two boxes of results for each of eight warps, and the ring's barriers.
const FIXED_SHARED_BYTES: usize = 8 * 4096 + 512;
const MAX_STAGES: usize = 32;

/// `None` if the kernel cannot take the problem.
pub(super) fn demand<F: EpilogueFn>(
    outline: &Outline,
    device: &Device,
    may_split: bool,
) -> Option<Demand> {
    let (sizes, info) = (outline.sizes, device.info());
    // The kernel's coordinates have 32 bits and a sign, and go a little past the edges.
    let fits =
        [sizes.batches, sizes.m, sizes.n, sizes.k].iter().all(|len| (1..1 << 30).contains(len));
    let applies = size_of::<F::Input>() == 2
        && info.arch == "sm_90"
        && fits
        && outline.c.shape().len() == 4
        && GemmHopper::<F>::is_available(device);
    applies.then(|| Demand {
        sizes,
        may_split,
        has_clusters: info.max_cluster_blocks > 1,
        width_unit: if is_k_major(&outline.a) && is_k_major(&outline.b) { 16 } else { 64 },
        output_bytes: size_of::<F::Output>(),
        multiprocessors: info.multiprocessors as usize,
    })
}

/// Rows past the end of `a` are left out of the copies; their results are dropped.
fn rows_of_a(a: &Layout, sizes: Sizes, tiling: Tiling) -> usize {
    if is_k_major(a) { tiling.rows.min(sizes.m.next_multiple_of(16)) } else { tiling.rows }
}

/// As many as fit.
pub(super) fn stages(a: &Layout, sizes: Sizes, tiling: Tiling, device: &DeviceInfo) -> usize {
    let stage_bytes = (rows_of_a(a, sizes, tiling) + tiling.cols) * STEP * size_of::<f16>();
    ((device.max_shared_bytes - FIXED_SHARED_BYTES) / stage_bytes).min(MAX_STAGES)
}

/// The way in which the kernel takes an operand, copied or not.
fn is_k_major(layout: &Layout) -> bool {
    let (shape, strides) = (layout.shape(), layout.strides());
    strides[3] == 1 || strides[2] != 1 || shape[2] == 1
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    tiling: Tiling,
) -> Result<()> {
    let (Problem { a, b, c, sizes }, Tiling { rows, cols, multicast, splits }) = (problem, tiling);
    let work = GemmWork::new(sizes, [rows * multicast[1], cols * multicast[0]], splits)?;
    let (mut room_a, mut room_b) = (None, None);
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, work.splits)?;
    let a_rows = rows_of_a(a.layout(), sizes, tiling);
    let stages = stages(a.layout(), sizes, tiling, stream.device().info()) as u32;
    // SAFETY: `args` is dropped before the buffers, and its partials are not used after `finish`.
    let ((a, load_a), (b, load_b), lent) = unsafe {
        let a = tma_load(stream, a, [a_rows, multicast[0]], &mut room_a)?;
        (a, tma_load(stream, b, [cols, multicast[1]], &mut room_b)?, partials.bytes.lend(&c))
    };
    // SAFETY: the kernel writes each element one way or the other, after it has read it.
    let c_map = TensorMap::takes(&c.as_view()).then(|| unsafe { c.twin() });
    let box_shape = [16, 128 / size_of::<F::Output>()];
    // SAFETY: the kernel stores a box that crosses the end of a row by hand.
    let c_map =
        c_map.map(|c| unsafe { TensorMapMut::for_whole_tiles(c, box_shape) }).transpose()?;
    let plan = HopperPlan {
        rows: rows as u32,
        cols: cols as u32,
        depth: sizes.k as u32,
        stages,
        inner_batches: c.shape()[1] as u32,
        a: load_a,
        b: load_b,
    };
    let mut args = HopperArgs { plan, work, a, b, c_map, functor, c, partials: lent };
    GemmHopper::<F>::launch_by_ref(stream, &mut args)?;
    if work.splits > 1 { partials.finish::<F>(stream, args.functor, args.c) } else { Ok(()) }
}

/// How a stage gets `rows` of an operand, which `multicast` blocks fetch together.
///
/// # Safety
/// The map is dropped before `room`.
unsafe fn tma_load<'a, T: Element>(
    stream: &Stream,
    view: View<'a, T>,
    [rows, multicast]: [usize; 2],
    room: &mut Option<Buffer<T>>,
) -> Result<(TensorMap<'a, T>, HopperLoad)> {
    let is_k_major = is_k_major(view.layout());
    let mut source = distinct(if is_k_major { view } else { view.t() })?;
    if !TensorMap::takes(&source) {
        // SAFETY: the caller's promise.
        source = unsafe { prolong(padded_copy(stream, source, room)?) };
    }
    let box_rows = if is_k_major { rows } else { STEP } / multicast;
    let load = HopperLoad {
        bytes: (rows * STEP * size_of::<T>()) as u32,
        box_rows: box_rows as u32,
        multicast: multicast as u32,
        batch_steps: [0, 1].map(|axis| i32::from(source.shape()[axis] > 1)),
        is_k_major,
    };
    Ok((TensorMap::new(source, [box_rows, STEP])?, load))
}

#[derive(Clone, Copy, KernelArgs)]
struct HopperLoad {
    /// Of each stage.
    bytes: u32,
    /// Of one copy.
    box_rows: u32,
    multicast: u32,
    /// 0 along an axis of the batch that is broadcast, else 1.
    batch_steps: [i32; 2],
    is_k_major: bool,
}

#[derive(KernelArgs)]
struct HopperPlan {
    rows: u32,
    cols: u32,
    depth: u32,
    stages: u32,
    inner_batches: u32,
    a: HopperLoad,
    b: HopperLoad,
}

#[derive(KernelArgs)]
struct HopperArgs<'a, A, T: Element, O: Element> {
    plan: HopperPlan,
    work: GemmWork,
    functor: A,
    c: ViewMut<'a, O>,
    partials: SliceMut<'a, u8>,
    a: TensorMap<'a, T>,
    b: TensorMap<'a, T>,
    c_map: Option<TensorMapMut<'a, O>>,
}

#[kernel(
    source = "tilekit/gemm/hopper.hpp",
    functor = "tilekit::detail::gemm::Hopper",
    skeleton = EpilogueFn,
    constants = [STEP, FIXED_SHARED_BYTES, MAX_STAGES],
    archs = ["sm_90a"],
    max_threads = 384, min_blocks = 1
)]
struct GemmHopper<F>;

// SAFETY: only `enqueue` makes the arguments: maps of a problem's operands with the boxes of the
// plan, its tiles, and partials for them. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn> TiledKernel for GemmHopper<F> {
    type Args<'a> = HopperArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(384)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        let blocks = Self::cluster_size(args, device).x;
        Ok(Dim3::x(args.work.count.min(device.multiprocessors / blocks) * blocks))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        let HopperPlan { stages, a, b, .. } = args.plan;
        (stages * (a.bytes + b.bytes)) as usize + FIXED_SHARED_BYTES
    }

    fn cluster_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.plan.a.multicast * args.plan.b.multicast)
    }
}
