//! The kernel for thin, shallow and small products.

use super::cost::Product;
use super::epilogue::{EpilogueFn, reborrow};
use super::finish::Partials;
use super::problem::{Outline, Problem, Sizes};
use crate::ops::axes::PACK_BYTES;
use crate::prelude::*;

/// A tile's length along the wider side.
pub const DIRECT_COLS: usize = 32;
/// Of k, that a warp loads at once.
const STEP_BYTES: usize = 128;
const MAX_WARPS: usize = 8;
/// A block has teams enough for these.
const MIN_WARPS: usize = 4;

/// A tile's rows along the thinner side, the warps that share it, and the splits of k.
pub type Plan = [usize; 3];

/// Whether the kernel can take the problem. Floats go through the tensor cores for doubles, which only
/// some cards have at full rate.
pub(super) fn applies<F: EpilogueFn>(outline: &Outline, device: &Device) -> bool {
    let (sizes @ Sizes { batches, m, n, k }, arch) = (outline.sizes, &*device.info().arch);
    let suits = if size_of::<F::Input>() == 4 {
        ["sm_80", "sm_90", "sm_100"].contains(&arch)
    } else {
        arch.starts_with("sm_")
    };
    let fits = [batches, m, n, k].iter().all(|len| (1..1 << 30).contains(len));
    suits && fits && sizes.tiles([16, 16]) < 1 << 30 && GemmDirect::<F, 32>::is_available(device)
}

pub(super) fn plans(product: &Product) -> impl Iterator<Item = Plan> + use<> {
    let [batches, m, n, k] = product.sizes;
    let (steps, enough) =
        ((k * product.element_bytes).div_ceil(STEP_BYTES), 32 * product.multiprocessors);
    [16, 32].into_iter().filter(move |rows| m.min(n) > rows - 16).flat_map(move |rows| {
        let tiles = batches * m.min(n).div_ceil(rows) * m.max(n).div_ceil(DIRECT_COLS);
        let ways = (0..=steps.next_power_of_two().ilog2().min(9)).map(|bits| 1 << bits);
        ways.take_while(move |&ways| ways <= MAX_WARPS || tiles * ways <= 2 * enough).map(
            move |ways: usize| {
                let splits = steps.div_ceil(steps.div_ceil(ways.div_ceil(MAX_WARPS)));
                [rows, ways.min(MAX_WARPS), splits]
            },
        )
    })
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    [rows, warps, splits]: Plan,
) -> Result<()> {
    let Problem { a, b, mut c, sizes: sizes @ Sizes { batches, m, n, k } } = problem;
    let (swaps, sum_bytes) = (m > n, size_of::<<F::Input as Float>::Wide>());
    let [height, width] = if swaps { [DIRECT_COLS, rows] } else { [rows, DIRECT_COLS] };
    let pitch = width + PACK_BYTES / sum_bytes;
    let (down, across) = (m.min(n).div_ceil(rows), m.max(n).div_ceil(DIRECT_COLS));
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, splits)?;
    let args = GemmDirectArgs {
        tasks: (batches * splits * down * across) as u32,
        down: down as u32,
        across: across as u32,
        splits: splits as u32,
        split_len: k.div_ceil(splits).next_multiple_of(STEP_BYTES / size_of::<F::Input>()) as u32,
        warps: warps as u32,
        room: (height * pitch) as u32,
        pitch: pitch as u32,
        swaps,
        partials: partials.as_mut().map(Partials::bytes),
        thin: if swaps { b } else { a },
        wide: if swaps { a } else { b },
        functor: reborrow::<F>(&mut functor),
        c: c.reborrow(),
    };
    match rows {
        16 => GemmDirect::<F, 16>::launch(stream, args)?,
        _ => GemmDirect::<F, 32>::launch(stream, args)?,
    }
    partials.map_or(Ok(()), |partials| partials.finish::<F>(stream, functor, c))
}

#[derive(KernelArgs)]
struct GemmDirectArgs<'a, A, T: Element, O: Element> {
    tasks: u32,
    down: u32,
    across: u32,
    splits: u32,
    split_len: u32,
    warps: u32,
    /// A warp's sums in shared memory, and each row of them.
    room: u32,
    pitch: u32,
    swaps: bool,
    partials: Option<SliceMut<'a, u8>>,
    thin: View<'a, T>,
    wide: View<'a, T>,
    functor: A,
    c: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/gemm/direct.hpp",
    functor = "tilekit::skeletons::gemm::Direct",
    skeleton = EpilogueFn,
    constants = [DIRECT_COLS],
    ROWS = [16, 32],
    archs = ["sm_80+"],
    max_threads = 256, min_blocks = 1
)]
struct GemmDirect<F, const ROWS: u32>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands, its tiles, and partials for its
// splits. The kernel clips at the edges, and each warp has shared memory for its sums. `EpilogueFn`
// vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn, const ROWS: u32> TiledKernel for GemmDirect<F, ROWS> {
    type Args<'a> = GemmDirectArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(32 * args.warps, (MIN_WARPS as u32).div_ceil(args.warps))
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.tasks.div_ceil(block.y)))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> usize {
        (args.warps * block.y * args.room) as usize * size_of::<<F::Input as Float>::Wide>()
    }
}
