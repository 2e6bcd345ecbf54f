//! The kernel for every device.

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::{Problem, Sizes};
use super::work::{GemmWork, PART_UNIT};
use crate::kernel::launch_borrowed;
use crate::ops::padding::{lies_in_packs, padded_copy};
use crate::prelude::*;

/// Rows that are shorter are read an element at a time, wherever they lie.
const SHORTEST_STEP_BYTES: usize = 32;

pub fn tile<T>() -> [usize; 2] {
    [if size_of::<T>() == 8 { 64 } else { 128 }; 2]
}

/// Into how many parts k is best cut: enough for two blocks on each multiprocessor.
pub fn parts<T>(Sizes { batches, m, n, k }: Sizes, device: &DeviceInfo) -> usize {
    let [rows, cols] = tile::<T>();
    let tiles = batches * m.div_ceil(rows) * n.div_ceil(cols);
    (2 * device.multiprocessors as usize / tiles.max(1)).min(k / (4 * PART_UNIT)).max(1)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    parts: usize,
) -> Result<()> {
    let Problem { a, b, c, sizes } = problem;
    let work = GemmWork::new(sizes, tile::<F::Input>(), parts)?;
    let (mut room_a, mut room_b) = (None, None);
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, work.parts)?;
    let (a, b) = (readable(stream, a, &mut room_a)?, readable(stream, b, &mut room_b)?);
    // SAFETY: `args` is dropped before the buffers, and its partials are not used after `finish`.
    let (a, b, lent) = unsafe { (a.prolong(), b.prolong(), partials.bytes.lend(&c)) };
    let mut args = PortableArgs { work, first: 0, a, b, functor, c, partials: lent };
    // A grid on ROCm may be too short for all the tiles.
    while args.first < work.count {
        launch_borrowed::<GemmPortable<F>>(stream, &args, Geometry::new())?;
        args.first += grid(&args.work, args.first, stream.device().info()).x;
    }
    if work.parts > 1 { partials.finish::<F>(stream, args.functor, args.c) } else { Ok(()) }
}

fn readable<'a, T: Element>(
    stream: &Stream,
    view: View<'a, T>,
    room: &'a mut Option<Buffer<T>>,
) -> Result<View<'a, T>> {
    let is_short = view.shape()[view.rank() - 1] < SHORTEST_STEP_BYTES / size_of::<T>();
    if is_short || lies_in_packs(&view) { Ok(view) } else { padded_copy(stream, view, room) }
}

/// Four waves, or eight of AMD's narrow ones.
fn block(device: &DeviceInfo) -> Dim3 {
    Dim3::x(if device.platform == Platform::Rocm { 256 } else { 4 * device.wave_size })
}

fn grid(work: &GemmWork, first: u32, device: &DeviceInfo) -> Dim3 {
    device.grid_capped((work.count - first) as usize, block(device))
}

#[derive(KernelArgs)]
struct PortableArgs<'a, A, T: Element, O: Element> {
    work: GemmWork,
    /// The tile of the first block.
    first: u32,
    a: View<'a, T>,
    b: View<'a, T>,
    functor: A,
    c: ViewMut<'a, O>,
    partials: SliceMut<'a, u8>,
}

#[kernel(
    source = "tilekit/gemm/portable.hpp",
    functor = "tilekit::detail::gemm::Portable",
    skeleton = EpilogueFn,
    max_threads = 256, min_blocks = 1
)]
struct GemmPortable<F>;

// SAFETY: only `enqueue` makes the arguments: a problem whose inputs lie in packs or are short, its
// tiles, and partials for them. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn> TiledKernel for GemmPortable<F> {
    type Args<'a> = PortableArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        block(device)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(grid(&args.work, args.first, device))
    }
}
