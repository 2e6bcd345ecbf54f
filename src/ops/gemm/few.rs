//! The kernel for thin, shallow and small products.

use super::cost::{Access, Product};
use super::epilogue::{EpilogueFn, reborrow};
use super::finish::Partials;
use super::problem::{Outline, Problem, Sizes};
use crate::ops::axes::{DIRECT_CARVEOUT, PACK_BYTES, planned_multiprocessors};
use crate::ops::padding::lies_in_packs;
use crate::prelude::*;
use crate::{Layout, divisor};

/// A thin, shallow or small product, on sm_80 and later.
pub const VARIANT: Variant = Variant::specialized("few");

/// A tile's greatest length along the wider side.
pub const FEW_COLS: usize = 32;
/// Of a tile's rows, that a warp loads at once. The taller tile loads twice that of a 16-bit stream.
pub const STEP_BYTES: usize = 2048;
const MAX_WARPS: usize = 16;
/// A block has teams enough for these.
const MIN_WARPS: usize = 4;

/// Of the wide operand, that go to L2 while the kernel before still runs.
const AHEAD_BYTES: usize = 8 << 20;

/// The values of k, of up to `len`, that each of so many `lines` of a wide operand reads ahead.
pub fn ahead<T>(lines: usize, len: usize) -> u32 {
    let most = AHEAD_BYTES / size_of::<T>() / lines.max(1);
    // Short runs would only fetch what the first loads do.
    if most.min(len) * size_of::<T>() < 256 { 0 } else { (most / 64 * 64).min(len) as u32 }
}

/// A tile's rows, the warps that share it, and the splits of k.
pub type Plan = [usize; 3];

pub fn name(plan: Plan) -> Variant {
    VARIANT.configured(&["m", "warps", "split"], plan.map(|it| it as u32))
}

/// Whether the kernel can take the problem. Floats go through the tensor cores for doubles, which only
/// some cards have at full rate.
pub(super) fn applies<F: EpilogueFn>(outline: &Outline, device: &Device) -> bool {
    let (sizes @ Sizes { batches, m, n, k }, arch) = (outline.sizes, &*device.info().arch);
    let suits = if size_of::<F::Input>() == 4 {
        ["sm_80", "sm_90", "sm_100"].contains(&arch)
    } else {
        arch.starts_with("sm_")
    };
    let is_dense = |layout: &Layout| match (layout.shape(), layout.strides()) {
        (&[_, _, rows, len], &[_, _, down, along]) => {
            (rows == 1 || len == 1 || down == 1 || along == 1)
                && [down, along].iter().all(|&step| i32::try_from(step).is_ok())
        }
        _ => false,
    };
    let fits = [batches, m, n, k].iter().all(|len| (1..1 << 30).contains(len))
        && [&outline.a, &outline.b].into_iter().all(is_dense);
    suits && fits && sizes.tiles([16, 16]) < 1 << 30 && GemmFew::<F, 32>::is_available(device)
}

pub fn plans(product: &Product) -> impl Iterator<Item = Plan> + use<> {
    let product @ Product { sizes: [batches, m, n, k], element_bytes, .. } = *product;
    let enough = 32 * product.multiprocessors;
    [16, 32].into_iter().filter(move |rows| m.min(n) > rows - 16).flat_map(move |rows| {
        let ([thin, wide], steps) =
            (product.sides(rows), (k * element_bytes).div_ceil(STEP_BYTES / rows));
        let tiles = batches * thin.div_ceil(rows) * wide.div_ceil(FEW_COLS);
        // Their sums must fit the shared memory of every card.
        let most = if rows * element_bytes > 128 { MAX_WARPS / 2 } else { MAX_WARPS };
        let ways = (0..=steps.next_power_of_two().ilog2().min(9)).map(|bits| 1 << bits);
        let ways = ways.take_while(move |&ways| ways <= 4 || tiles * ways <= 2 * enough);
        // Smaller teams spread few tiles over more multiprocessors.
        ways.flat_map(move |ways: usize| {
            let teams = [most.min(ways)].into_iter().chain((ways > most).then_some(4));
            teams.map(move |warps| [rows, warps, steps.div_ceil(steps.div_ceil(ways / warps))])
        })
    })
}

/// For a few rows of 16-bit floats against long lines that are enough for one round, as in a model's layers. With
/// no second launch, and weights that are read ahead, it gains more between other kernels than the models know of.
pub fn for_one_round(product: &Product, device: &DeviceInfo) -> Option<Plan> {
    let &Product { sizes: [batches, m, n, k], multiprocessors, .. } = product;
    let tiles = n.div_ceil(FEW_COLS);
    let warps = MAX_WARPS / tiles.div_ceil(multiprocessors).max(1);
    let suits = product.element_bytes == 2
        && product.access == [Access::Packs; 2]
        && batches == 1
        && m <= 32
        && k >= MAX_WARPS * STEP_BYTES / 16
        && device.streams(2 * n * k)
        && (3 * multiprocessors / 4..=2 * multiprocessors).contains(&tiles);
    suits.then(|| [m.next_multiple_of(16), warps, 1])
}

/// The columns of a tile. One multiprocessor can read only so fast, so a few long lines are spread over more of them.
fn tile_cols<T: Element, O>(
    [thin, wide]: [&View<'_, T>; 2],
    [rows, warps, splits]: Plan,
    device: &DeviceInfo,
) -> usize {
    let [outer, inner, lines, k] = [0, 1, 2, 3].map(|axis| wide.shape()[axis]);
    let is_long = wide.strides()[3] == 1 && k * size_of::<T>() >= splits * STEP_BYTES;
    if !is_long || thin.shape()[2] > rows || warps < MIN_WARPS {
        return FEW_COLS;
    }
    let blocks_each = |cols: usize| {
        (outer * inner * lines.div_ceil(cols) * splits).div_ceil(planned_multiprocessors(device))
    };
    let narrow = [24, 16].into_iter().filter(|&cols| {
        blocks_each(cols) * warps <= MAX_WARPS && (cols * size_of::<O>()).is_multiple_of(PACK_BYTES)
    });
    let all = [FEW_COLS].into_iter().chain(narrow);
    all.min_by_key(|&cols| blocks_each(cols) * cols).unwrap_or(FEW_COLS)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    plan @ [rows, _, splits]: Plan,
) -> Result<()> {
    let Problem { a, b, mut c, sizes } = problem;
    let swaps = Product::swaps([sizes.m, sizes.n], rows);
    let [thin, wide] = if swaps { [b, a] } else { [a, b] };
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, splits)?;
    let outputs = (reborrow::<F>(&mut functor), c.reborrow(), partials.as_mut());
    let device = stream.device().info();
    let cols = tile_cols::<_, F::Output>([&thin, &wide], plan, device);
    let args = FewArgs::new::<F::Input>(
        FloatFactors { thin, wide },
        outputs,
        sizes.k,
        (swaps, cols),
        plan,
        device,
    );
    match rows {
        16 => GemmFew::<F, 16>::launch(stream, args)?,
        _ => GemmFew::<F, 32>::launch(stream, args)?,
    }
    partials.map_or(Ok(()), |partials| partials.finish::<F>(stream, functor, c))
}

#[derive(KernelArgs)]
struct FloatFactors<'a, T: Element> {
    thin: View<'a, T>,
    wide: View<'a, T>,
}

/// In the order of their use.
#[derive(KernelArgs)]
pub struct FewArgs<'a, P, A, O: Storage> {
    /// Of a matrix: along the side on which they follow each other, and along the other.
    blocks: [[u32; 3]; 2],
    /// The length of the second batch axis.
    inner: [u32; 3],
    /// The lengths along the tiles' rows and their columns, and k.
    sizes: [u32; 3],
    tile_cols: u32,
    split_len: u32,
    /// The elements of a tile that are prefetched.
    ahead: u32,
    streams: bool,
    runs_down: bool,
    swaps: bool,
    c_lies_in_packs: bool,
    factors: P,
    c: ViewMut<'a, O>,
    functor: A,
    block: [u32; 3],
    grid: [u32; 2],
    partials: Option<SliceMut<'a, u8>>,
}

impl<'a, P, A, O: Storage> FewArgs<'a, P, A, O> {
    /// For factors of `T` and a `c` with four axes. If it `swaps`, the tiles of `cols` lie across `c`.
    pub fn new<T>(
        factors: P,
        (functor, c, partials): (A, ViewMut<'a, O>, Option<&'a mut Partials>),
        k: usize,
        (swaps, cols): (bool, usize),
        [rows, warps, splits]: Plan,
        device: &DeviceInfo,
    ) -> Self {
        let [outer, inner, m, n] = [0, 1, 2, 3].map(|axis| c.shape()[axis]);
        let lens = if swaps { [n, m] } else { [m, n] };
        let tiles = [lens[0].div_ceil(rows), lens[1].div_ceil(cols)];
        // Teams side by side fill cache lines of `c` together.
        let across = MIN_WARPS.div_ceil(warps).min(tiles[1]);
        let teams = [(MIN_WARPS.div_ceil(warps) / across).min(tiles[0]), across];
        let [down, across] = [0, 1].map(|side| tiles[side].div_ceil(teams[side]));
        // Blocks that share their part of the larger operand are neighbours.
        let runs_down = lens[0] <= lens[1];
        let is_read_once = tiles[0] == 1;
        // Matrices of a batch may share the wide operand.
        let streams =
            is_read_once && outer * inner == 1 && device.streams(lens[1] * k * size_of::<T>());
        let step = STEP_BYTES / if streams { 16 } else { rows } / size_of::<T>();
        let split_len = k.div_ceil(splits).next_multiple_of(step);
        Self {
            ahead: if is_read_once {
                ahead::<T>(outer * inner * lens[1] * splits, split_len) * cols as u32
            } else {
                0
            },
            streams,
            blocks: if runs_down { [down, across] } else { [across, down] }.map(divisor),
            inner: divisor(inner),
            sizes: [lens[0], lens[1], k].map(|len| len as u32),
            tile_cols: cols as u32,
            split_len: split_len as u32,
            runs_down,
            swaps,
            c_lies_in_packs: lies_in_packs(&c.as_view())
                && n.is_multiple_of(PACK_BYTES / size_of::<O>()),
            factors,
            c,
            functor,
            block: [32 * warps, teams[0], teams[1]].map(|len| len as u32),
            grid: [outer * inner * down * across, splits].map(|len| len as u32),
            partials: partials.map(Partials::bytes),
        }
    }

    pub fn block(&self) -> Dim3 {
        Dim3::xyz(self.block[0], self.block[1], self.block[2])
    }

    pub fn grid(&self) -> Dim3 {
        Dim3::xy(self.grid[0], self.grid[1])
    }

    /// For each warp's sums of `S`, in a tile of so many rows.
    pub fn shared_bytes<S>(&self, rows: u32) -> usize {
        let warps = self.block.iter().product::<u32>() as usize / 32;
        warps * FEW_COLS * (rows as usize * size_of::<S>() + PACK_BYTES)
    }
}

#[kernel(
    source = "tilekit/gemm/few.hpp",
    functor = "tilekit::skeletons::gemm::Few",
    skeleton = EpilogueFn,
    constants = [FEW_COLS, STEP_BYTES],
    ROWS = [16, 32],
    archs = ["sm_80+"],
    max_threads = 512, min_blocks = 1
)]
struct GemmFew<F, const ROWS: u32>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands, its tiles, and partials for its
// splits. The kernel clips at the edges, and each warp has shared memory for its sums. `EpilogueFn`
// vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn, const ROWS: u32> TiledKernel for GemmFew<F, ROWS> {
    type Args<'a> = FewArgs<'a, FloatFactors<'a, F::Input>, F::Args<'a>, F::Output>;

    const CARVEOUT: Option<usize> = if size_of::<F::Input>() == 2 { DIRECT_CARVEOUT } else { None };

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        args.block()
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(args.grid())
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.shared_bytes::<<F::Input as Float>::Wide>(ROWS)
    }
}
