//! The kernel for every device.

use super::args::AttentionArgs;
use super::outline::Outline;
use super::problem::{AttentionProblem, solve};
use crate::kernel::launch_borrowed;
use crate::prelude::*;

/// The rows of a tile, and the keys of a step.
pub const SIDE: usize = 64;

/// Into how many parts the keys are best cut: enough for four blocks on each multiprocessor.
pub fn parts(outline: &Outline, device: &DeviceInfo) -> usize {
    let tiles = outline.all_heads * outline.rows.div_ceil(SIDE);
    let longest = if outline.widths[1] == 0 { 1 } else { outline.keys / (4 * SIDE) };
    (4 * device.multiprocessors as usize / tiles.max(1)).min(longest).max(1)
}

pub fn enqueue<T: Float>(
    stream: &Stream,
    args: AttentionArgs<'_, T>,
    outline: &Outline,
    parts: usize,
) -> Result<()> {
    let [tiles, count] = outline.tasks(SIDE, parts)?;
    solve(stream, args, outline, parts, |problem| {
        let mut args = PortableAttentionArgs { first: 0, tiles, count, problem };
        // A grid on ROCm may be too short for all the tasks.
        while args.first < count {
            match outline.width() {
                32 => launch_borrowed::<AttentionPortable<T, 32>>(stream, &args, Geometry::new()),
                64 => launch_borrowed::<AttentionPortable<T, 64>>(stream, &args, Geometry::new()),
                _ => launch_borrowed::<AttentionPortable<T, 128>>(stream, &args, Geometry::new()),
            }?;
            args.first += grid(count - args.first, stream.device().info()).x;
        }
        Ok(args.problem)
    })
}

fn block(device: &DeviceInfo) -> Dim3 {
    Dim3::x(4 * device.wave_size)
}

fn grid(tasks: u32, device: &DeviceInfo) -> Dim3 {
    device.grid_capped(tasks as usize, block(device))
}

#[derive(KernelArgs)]
struct PortableAttentionArgs<'a, T: Element> {
    /// The task of the first block.
    first: u32,
    tiles: u32,
    count: u32,
    problem: AttentionProblem<'a, T>,
}

#[kernel(
    source = "tilekit/attention/portable.hpp",
    functor = "tilekit::detail::attention::Portable",
    T = [f32, f16, bf16],
    WIDTH = [32, 64, 128],
    max_threads = 256, min_blocks = 1
)]
struct AttentionPortable<T, const WIDTH: u32>;

// SAFETY: only `enqueue` makes the arguments: a checked problem whose heads fit the width, and its
// tasks. The kernel clips at every edge, and limits each key length to the keys that there are.
unsafe impl<T: Element, const WIDTH: u32> TiledKernel for AttentionPortable<T, WIDTH> {
    type Args<'a> = PortableAttentionArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        block(device)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(grid(args.count - args.first, device))
    }
}
