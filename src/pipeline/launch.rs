//! The pipelines' kernels, launched at the geometry that their images export.

use bytemuck::{Pod, Zeroable};

use super::skeleton::{TileFn, TilePolicy};
use super::stand_ins::with_stand_ins;
use crate::kernel::{self, launch_loaded, load};
use crate::prelude::*;
use crate::runtime::{Lowering, TileLaunch};

/// The most rows and columns: the limit of a tiled operand's axes.
const MAX_EXTENT: usize = 1 << 30;

/// The twin of `Exports` in pipeline/kernel.hpp.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Exports {
    tile: [u32; 3],
    stages: u32,
    tiles_per_unit: u32,
    threads: u32,
    shared_bytes: u32,
    cluster: u32,
    blocks_per_multiprocessor: u32,
    is_persistent: u32,
    box_bytes: u32,
    box_rows: [u32; 2],
}

fn exports<K: TiledKernel>(device: &Device) -> Result<Exports> {
    let (kernel, symbol) = (load::<K>(device)?, K::instance().map_or("", |it| it.symbol));
    // SAFETY: only pipelines come here, whose entries export that struct.
    unsafe { kernel.exports(symbol) }
}

/// `None` unless the device has the pipeline's code, and room for its cluster.
pub fn policy<K: TiledKernel>(device: &Device) -> Option<TilePolicy> {
    let exports = K::is_available(device).then(|| exports::<K>(device))?.ok()?;
    let ([m, n, k], stages) = (exports.tile.map(|len| len as usize), exports.stages as usize);
    let min_blocks = exports.blocks_per_multiprocessor as usize;
    (exports.cluster <= device.info().max_cluster_blocks).then_some(TilePolicy {
        m,
        n,
        k,
        stages,
        min_blocks,
    })
}

/// What a scheduler deals out.
#[derive(Clone, Copy, KernelArgs)]
pub struct TileGrid {
    units: u32,
    per_unit: u32,
    down: u32,
    units_down: [u32; 3],
    across: [u32; 3],
    splits: [u32; 3],
    /// The length of the second batch axis.
    inner: [u32; 3],
}

/// The words of a `Divisor` in scheduler/orders.hpp. Only an empty grid has one of 0, or of 2³¹ and more.
fn divisor(value: usize) -> [u32; 3] {
    let value = value.clamp(1, 1 << 31) as u64;
    let shift = value.next_power_of_two().ilog2();
    [value as u32, (1u64 << (31 + shift)).div_ceil(value) as u32, shift]
}

impl TileGrid {
    fn new<F: TileFn>(args: &F::Args<'_>, exports: &Exports, device: &DeviceInfo) -> Result<Self> {
        let (extent @ [outer, inner, rows, cols], splits) = (F::extent(args), F::splits(args));
        if splits == 0 {
            return Err(Error::invalid_argument("splits", "is 0; a tile has at least one part"));
        }
        let [m, n] = [exports.tile[0] * exports.cluster, exports.tile[1]].map(|len| len as usize);
        let (down, across) = (rows.div_ceil(m), cols.div_ceil(n));
        let count =
            |down| [outer, inner, splits, across].into_iter().fold(down, usize::saturating_mul);
        if count(down) >= 1 << 31 || rows.max(cols) > MAX_EXTENT {
            let problem = format!(
                "is {extent:?}; there may be 2³⁰ rows and columns, and 2³¹ - 1 tiles of \
                 {m} × {n}"
            );
            return Err(Error::invalid_argument("extent", problem));
        }
        // Larger units would leave multiprocessors idle. Blocks that end after one unit are dealt
        // out by the card, which evens out a few waves of them by itself.
        let waves = if exports.is_persistent == 0 { 4 } else { 1 };
        let few =
            waves * device.multiprocessors * exports.blocks_per_multiprocessor / exports.cluster;
        let is_single = count(down) <= few as usize || F::has_even_tiles(args);
        let per_unit = if is_single { 1 } else { exports.tiles_per_unit };
        let units_down = down.div_ceil(per_unit as usize);
        let [units, down] = [count(units_down), down].map(|len| len as u32);
        let [units_down, across, splits, inner] = [units_down, across, splits, inner].map(divisor);
        Ok(Self { units, per_unit, down, units_down, across, splits, inner })
    }
}

#[derive(KernelArgs)]
pub struct PipelineArgs<A> {
    functor: A,
    grid: TileGrid,
    threads: u32,
    shared_bytes: u32,
    cluster: u32,
    is_persistent: bool,
}

impl<A> PipelineArgs<A> {
    /// Each block loops over the units, so any number of whole clusters is right.
    fn blocks(&self, block: Dim3, device: &DeviceInfo) -> Dim3 {
        match self.is_persistent {
            true => Dim3::x(
                self.grid.units.min((device.multiprocessors / self.cluster).max(1)) * self.cluster,
            ),
            false => device.grid_capped(self.grid.units as usize, block),
        }
    }
}

pub fn enqueue<'a, F: TileFn, K>(stream: &Stream, functor: F::Args<'a>) -> Result<()>
where
    K: TiledKernel<Args<'a> = PipelineArgs<F::Args<'a>>>,
{
    let device = stream.device();
    let (loaded, exports) = (load::<K>(device)?, exports::<K>(device)?);
    let Exports { threads, shared_bytes, cluster, .. } = exports;
    let grid = TileGrid::new::<F>(&functor, &exports, device.info())?;
    let is_persistent = exports.is_persistent != 0;
    if grid.units == 0 {
        return Ok(());
    }
    let args = PipelineArgs { functor, grid, threads, shared_bytes, cluster, is_persistent };
    let plan = kernel::plan::<K>(&args, Geometry::new(), device.info(), &loaded)?;
    let (box_bytes, box_rows) =
        (exports.box_bytes as usize, exports.box_rows.map(|it| it as usize));
    with_stand_ins(stream, &args.functor, box_bytes > 0, &|stand_ins| {
        let cx = Lowering { stream, tiles: TileLaunch { box_bytes, box_rows, stand_ins } };
        // SAFETY: the plan and the boxes are those that the image asks for, and `TileFn` vouches
        // for the functor, which was validated.
        unsafe { launch_loaded(&cx, &loaded, plan, &args) }
    })
}

#[kernel(
    source = "tilekit/pipeline/specialized.hpp",
    functor = "tilekit::detail::sm90::Specialized",
    skeleton = TileFn,
    target = "tilekit::Sm90",
    archs = ["sm_90a"]
)]
pub struct Specialized<F>;

// SAFETY: only `enqueue` makes the arguments, from what the image exports.
unsafe impl<F: TileFn> TiledKernel for Specialized<F> {
    type Args<'a> = PipelineArgs<F::Args<'a>>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.threads)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(args.blocks(block, device))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.shared_bytes as usize
    }

    fn cluster_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.cluster)
    }
}

#[kernel(
    source = "tilekit/pipeline/multistage.hpp",
    functor = "tilekit::detail::Multistage",
    skeleton = TileFn,
    target = "tilekit::Portable"
)]
pub struct Multistage<F>;

// SAFETY: as above.
unsafe impl<F: TileFn> TiledKernel for Multistage<F> {
    type Args<'a> = PipelineArgs<F::Args<'a>>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.threads)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(args.blocks(block, device))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.shared_bytes as usize
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_divisor_is_exact_below_2_to_the_31() {
        let top = (1u64 << 31) - 1;
        for value in (1..300).chain([641, 65_537, 6_700_417, (1 << 30) - 1, (1 << 30) + 1, top]) {
            let [_, multiplier, shift] = super::divisor(value as usize).map(u64::from);
            let last = top / value * value;
            for n in [0, value - 1, value, last - 1, last, top] {
                assert_eq!((2 * n * multiplier) >> 32 >> shift, n / value, "{n} / {value}");
            }
        }
    }
}
