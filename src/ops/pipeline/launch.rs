//! The pipelines' kernels, launched at the geometry that their images export.

use bytemuck::{Pod, Zeroable};

use super::skeleton::TileFn;
use super::stand_ins::with_stand_ins;
use crate::kernel::{self, launch_loaded, load};
use crate::prelude::*;
use crate::runtime::{Lowering, TileLaunch};

/// The most rows, columns and batches: the limit of a tiled operand's axes.
const MAX_EXTENT: usize = 1 << 30;

/// The twin of `Exports` in pipeline/kernel.hpp.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Exports {
    threads: u32,
    shared_bytes: u32,
    cluster: u32,
    tile: [u32; 2],
    tiles_per_unit: u32,
    is_persistent: u32,
    box_bytes: u32,
    box_rows: [u32; 2],
}

fn exports<K: TiledKernel>(device: &Device) -> Result<Exports> {
    let (kernel, symbol) = (load::<K>(device)?, K::instance().map_or("", |it| it.symbol));
    // SAFETY: only pipelines come here, whose entries export that struct.
    unsafe { kernel.exports(symbol) }
}

/// Whether the device has the pipeline's code, and room for its cluster.
pub fn fits<K: TiledKernel>(device: &Device) -> bool {
    K::is_available(device)
        && exports::<K>(device).is_ok_and(|it| it.cluster <= device.info().max_cluster_blocks)
}

/// What a scheduler deals out.
#[derive(Clone, Copy, KernelArgs)]
pub struct TileGrid {
    units: u32,
    down: u32,
    across: u32,
    /// The length of the second batch axis.
    inner: u32,
}

impl TileGrid {
    fn new(extent: [usize; 4], exports: &Exports) -> Result<Self> {
        let ([outer, inner, rows, cols], [m, n]) = (extent, exports.tile.map(|len| len as usize));
        let (down, across) = (rows.div_ceil(m), cols.div_ceil(n));
        let factors = [outer, inner, down.div_ceil(exports.tiles_per_unit as usize), across];
        let units = factors.into_iter().fold(1, usize::saturating_mul);
        if units >= 1 << 31 || extent.iter().any(|&len| len > MAX_EXTENT) {
            let problem = format!(
                "is {extent:?}; each axis may have 2³⁰ elements, and there may be 2³¹ - 1 tiles of \
                 {m} × {n}"
            );
            return Err(Error::invalid_argument("extent", problem));
        }
        let [units, down, across, inner] = [units, down, across, inner].map(|len| len as u32);
        Ok(Self { units, down, across, inner })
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
    let (device, extent) = (stream.device(), F::extent(&functor));
    let (loaded, exports) = (load::<K>(device)?, exports::<K>(device)?);
    let Exports { threads, shared_bytes, cluster, .. } = exports;
    let (grid, is_persistent) = (TileGrid::new(extent, &exports)?, exports.is_persistent != 0);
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
