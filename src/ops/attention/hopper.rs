//! The kernel for sm_90.

use super::args::AttentionArgs;
use super::outline::Outline;
use super::problem::{AttentionProblem, solve};
use crate::kernel::launch_borrowed;
use crate::ops::padding::{distinct, padded_copy};
use crate::prelude::*;

/// The elements across a copy: rows of 128 bytes.
const SLAB_COLS: usize = 64;
const MAX_STAGES: usize = 8;

/// How a problem is cut. The sizes that follow from it are also in hopper.hpp.
#[derive(Clone, Copy)]
pub struct Tiling {
    width: usize,
    /// Of four warps and 64 rows.
    groups: usize,
    pub parts: usize,
}

impl Tiling {
    pub fn rows(self) -> usize {
        64 * self.groups
    }

    pub fn keys(self) -> usize {
        192 - 32 * self.groups
    }

    fn stage_bytes(self) -> usize {
        self.width.div_ceil(SLAB_COLS) * self.rows().max(self.keys()) * 128
    }

    /// Two boxes of results for each warp, and the ring's barriers.
    fn fixed_bytes(self) -> usize {
        4 * self.groups * 4096 + 512
    }

    /// As many as fit.
    pub fn stages(self, device: &DeviceInfo) -> usize {
        ((device.max_shared_bytes - self.fixed_bytes()) / self.stage_bytes()).min(MAX_STAGES)
    }

    /// An estimate, in the time that two groups take for 128 keys.
    fn cost(self, outline: &Outline, multiprocessors: usize) -> f64 {
        // More groups hide more of the softmax, which is most of a narrow head's time.
        let (step, start) = match self.groups {
            2 => (1.0, 1.7),
            3 => (1.0, 2.5),
            _ => (0.8, 3.3),
        };
        let tasks = outline.all_heads * outline.rows.div_ceil(self.rows()) * self.parts;
        let steps = outline.keys.div_ceil(self.keys()).div_ceil(self.parts);
        let each = steps as f64 * step + start;
        if self.parts == 1 {
            return tasks.div_ceil(multiprocessors) as f64 * each;
        }
        // Joining takes a launch, and a trip through memory for each part of each row.
        let partials = outline.all_heads * outline.rows * self.parts;
        tasks.div_ceil(multiprocessors) as f64 * each + 3.0 + partials as f64 / 2e3
    }
}

/// The one that is quickest by the estimate; `None` if the kernel cannot take the problem.
pub fn tiling<T: Float>(outline: &Outline, device: &Device, may_split: bool) -> Option<Tiling> {
    let multiprocessors = device.info().multiprocessors as usize;
    let costs =
        tilings::<T>(outline, device, may_split).map(|it| (it, it.cost(outline, multiprocessors)));
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(tiling, _)| tiling)
}

pub fn tilings<T: Float>(
    outline: &Outline,
    device: &Device,
    may_split: bool,
) -> impl Iterator<Item = Tiling> {
    let (info, width) = (device.info(), outline.width());
    let sizes =
        [outline.all_heads, outline.rows, outline.keys, outline.widths[0], outline.widths[1]];
    let applies = size_of::<T>() == 2
        && info.arch == "sm_90"
        && !sizes.contains(&0)
        && outline.has_dense_bias
        && AttentionHopper::<T, 128, 384>::is_available(device);
    // With many tasks a split gains little, and its scratch memory would be large.
    let is_few =
        outline.all_heads * outline.rows.div_ceil(128) <= 4 * info.multiprocessors as usize;
    let most_parts = if may_split && is_few { (outline.keys / 256).min(64) } else { 1 };
    let splits = (2..=most_parts).map(move |parts| Tiling { width, groups: 2, parts });
    let groups: &[_] = match width {
        32 => &[2, 4],
        64 => &[2, 3],
        _ => &[2],
    };
    let whole = groups.iter().map(move |&groups| Tiling { width, groups, parts: 1 });
    whole.chain(splits).take_while(move |_| applies)
}

pub fn enqueue<T: Float>(
    stream: &Stream,
    args: AttentionArgs<'_, T>,
    outline: &Outline,
    tiling: Tiling,
) -> Result<()> {
    let info = stream.device().info();
    let [tiles, count] = outline.tasks(tiling.rows(), tiling.parts)?;
    let stages = tiling.stages(info);
    solve(stream, args, outline, tiling.parts, |problem| {
        let [mut room_q, mut room_k, mut room_v] = [None, None, None];
        // SAFETY: `args` and its maps are dropped before the buffers.
        let [q, k, v] = unsafe {
            [
                source(stream, problem.q, tiling.rows(), &mut room_q)?,
                source(stream, problem.k, tiling.keys(), &mut room_k)?,
                source(stream, problem.v, tiling.keys(), &mut room_v)?,
            ]
        };
        // SAFETY: a warp writes its rows one way or the other, and reads none.
        let out = TensorMap::takes(&problem.out.as_view()).then(|| unsafe { problem.out.twin() });
        let in_pairs = problem.is_causal && count > info.multiprocessors;
        let args = HopperAttentionArgs {
            stages: stages as u32,
            shared_bytes: (stages * tiling.stage_bytes() + tiling.fixed_bytes()) as u32,
            tiles,
            units: if in_pairs { count / tiles * tiles.div_ceil(2) } else { count },
            in_pairs,
            // The top product then makes the top score.
            folds_scale: problem.bias.is_none() && (1e-20..1e20).contains(&problem.scale),
            problem,
            q,
            k,
            v,
            out_map: out
                .map(|out| TensorMapMut::for_whole_tiles(out, [16, SLAB_COLS]))
                .transpose()?,
        };
        let launch = match (tiling.width, tiling.groups) {
            (32, 2) => launch_borrowed::<AttentionHopper<T, 32, 384>>,
            (32, _) => launch_borrowed::<AttentionHopper<T, 32, 640>>,
            (64, 2) => launch_borrowed::<AttentionHopper<T, 64, 384>>,
            (64, _) => launch_borrowed::<AttentionHopper<T, 64, 512>>,
            _ => launch_borrowed::<AttentionHopper<T, 128, 384>>,
        };
        launch(stream, &args, Geometry::new())?;
        Ok(args.problem)
    })
}

/// An input in tiles of `rows`. One that the copy engine cannot read is first copied to `room`.
///
/// # Safety
/// The result is dropped before `room`.
unsafe fn source<'a, T: Element>(
    stream: &Stream,
    view: View<'a, T>,
    rows: usize,
    room: &mut Option<Buffer<T>>,
) -> Result<AttentionSource<'a, T>> {
    let mut view = distinct(view)?;
    if !TensorMap::takes(&view) {
        // SAFETY: the caller's promise.
        view = unsafe { padded_copy(stream, view, room)?.prolong() };
    }
    let steps = [0, 1].map(|axis| i32::from(view.shape()[axis] > 1));
    Ok(AttentionSource { map: TensorMap::new(view, [rows, SLAB_COLS])?, steps })
}

#[derive(KernelArgs)]
struct AttentionSource<'a, T: Element> {
    map: TensorMap<'a, T>,
    /// 0 if the batch or the heads are broadcast, else 1.
    steps: [i32; 2],
}

#[derive(KernelArgs)]
struct HopperAttentionArgs<'a, T: Element> {
    stages: u32,
    shared_bytes: u32,
    tiles: u32,
    /// The tasks, or their pairs.
    units: u32,
    in_pairs: bool,
    folds_scale: bool,
    problem: AttentionProblem<'a, T>,
    q: AttentionSource<'a, T>,
    k: AttentionSource<'a, T>,
    v: AttentionSource<'a, T>,
    out_map: Option<TensorMapMut<'a, T>>,
}

#[kernel(
    source = "tilekit/attention/hopper.hpp",
    functor = "tilekit::detail::attention::Hopper",
    T = [f16, bf16],
    (WIDTH, THREADS) = [(32, 384), (32, 640), (64, 384), (64, 512), (128, 384)],
    archs = ["sm_90a"],
    max_threads = THREADS, min_blocks = 1
)]
struct AttentionHopper<T, const WIDTH: u32, const THREADS: u32>;

// SAFETY: only `enqueue` makes the arguments: a checked problem with a dense bias, maps of its
// operands with this instance's tiles, its tasks, and the shared memory for the stages.
unsafe impl<T: Element, const WIDTH: u32, const THREADS: u32> TiledKernel
    for AttentionHopper<T, WIDTH, THREADS>
{
    type Args<'a> = HopperAttentionArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(THREADS)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.units.min(device.multiprocessors)))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.shared_bytes as usize
    }
}
