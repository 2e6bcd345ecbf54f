//! The pipelines' kernels, launched at the geometry that their images export.

use super::exports::Exports;
use super::grid::TileGrid;
use super::skeleton::TileFn;
use super::stand_ins::with_stand_ins;
use super::tiling::{Tiling, Tilings};
use crate::ArgName;
use crate::kernel::{self, launch_loaded, load};
use crate::prelude::*;
use crate::runtime::{Lowering, Role, TileLaunch};

/// A launch's choices, for pipeline/fitted.hpp.
#[derive(Clone, Copy, Default, KernelArgs)]
pub struct TileFit {
    m: u32,
    n: u32,
    stages: u32,
    /// Of each warp's stores.
    boxes: u32,
    /// The cluster's sides, as powers of two.
    down_bits: u32,
    across_bits: u32,
    /// A bit for A and one for B, if its rows are shifted into place.
    shifted: u32,
    a_is_k_major: bool,
    b_is_k_major: bool,
}

#[derive(KernelArgs)]
pub struct PipelineArgs<A> {
    functor: A,
    fit: TileFit,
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

/// What a functor says of its arguments.
struct Request {
    extent: [usize; 4],
    splits: usize,
    tiling: Option<Tiling>,
    has_even_tiles: bool,
}

impl Request {
    /// The boxes, and all arguments but the functor's. It is compiled once for all functors.
    fn plan(
        self,
        functor: &dyn OpArgs,
        exports: Exports,
        device: &DeviceInfo,
    ) -> Result<(TileLaunch<'static>, PipelineArgs<()>)> {
        let Self { extent, splits, .. } = self;
        if splits == 0 {
            return Err(Error::invalid_argument("splits", "is 0; a tile has at least one part"));
        }
        let ([m, n, k], [load_rows, store_rows]) =
            (exports.tile.map(|it| it as usize), exports.box_rows.map(|it| it as usize));
        let mut tiling =
            Tiling { cluster_m: exports.cluster as usize, splits, ..Tiling::new(m, n) };
        let mut tiles = TileLaunch {
            box_bytes: exports.box_bytes as usize,
            box_rows: [load_rows, store_rows, load_rows, load_rows],
            ..TileLaunch::default()
        };
        let (mut fit, mut shared_bytes) = (TileFit::default(), exports.shared_bytes);
        if exports.fitted_products > 0 {
            let tilings = Tilings::of_arguments(functor, extent, exports, device)?;
            tiling = match self.tiling {
                Some(own) => tilings.checked(Tiling { splits, ..own })?,
                None => tilings.best(Some(splits)),
            };
            let (stages, [a_is_k_major, b_is_k_major]) =
                (tilings.stages(tiling), tilings.are_k_major());
            for (role, is_k_major, len, sharers) in [
                (Role::A, a_is_k_major, tiling.m, tiling.cluster_n),
                (Role::B, b_is_k_major, tiling.n, tiling.cluster_m),
            ] {
                tiles.box_rows[role as usize] = if is_k_major { len } else { k } / sharers;
                tiles.swaps[role as usize] = !is_k_major;
            }
            // An operand that starts within a word is copied all the same, which changes no sum.
            let mut shifted = tilings.shifted(tiling);
            functor.visit(ArgName::named("args"), &mut |_, region| {
                if let Some(role @ (Role::A | Role::B)) = region.role {
                    shifted[usize::from(role == Role::B)] &= region.misalignment() == 0;
                }
                Ok(())
            })?;
            [tiles.shifts[Role::A as usize], tiles.shifts[Role::B as usize]] = shifted;
            shared_bytes = tilings.shared_bytes(tiling) as u32;
            fit = TileFit {
                m: tiling.m as u32,
                n: tiling.n as u32,
                stages: stages as u32,
                boxes: tilings.boxes(tiling) as u32,
                down_bits: tiling.cluster_m.ilog2(),
                across_bits: tiling.cluster_n.ilog2(),
                shifted: u32::from(shifted[0]) | u32::from(shifted[1]) << 1,
                a_is_k_major,
                b_is_k_major,
            };
        }

        let args = PipelineArgs {
            functor: (),
            fit,
            grid: TileGrid::new(extent, self.has_even_tiles, tiling, &exports, device)?,
            threads: exports.threads,
            shared_bytes,
            cluster: (tiling.cluster_m * tiling.cluster_n) as u32,
            is_persistent: exports.is_persistent != 0,
        };
        Ok((tiles, args))
    }
}

fn not_built(name: &str) -> Error {
    Error::invalid_argument(
        "variant",
        format!("is of {name}, whose policy says that it is not built"),
    )
}

pub fn enqueue<'a, F: TileFn, K>(stream: &Stream, functor: F::Args<'a>) -> Result<()>
where
    K: TiledKernel<Args<'a> = PipelineArgs<F::Args<'a>>>,
{
    let device = stream.device();
    let (loaded, exports) = (load::<K>(device)?, Exports::of::<K>(device)?);
    if exports.threads == 0 {
        return Err(not_built(&F::name()));
    }
    let request = Request {
        extent: F::extent(&functor),
        splits: F::splits(&functor),
        tiling: if exports.fitted_products > 0 { F::tiling(&functor) } else { None },
        has_even_tiles: F::has_even_tiles(&functor),
    };
    let (tiles, rest) = request.plan(&functor, exports, device.info())?;
    let PipelineArgs { functor: (), fit, grid, threads, shared_bytes, cluster, is_persistent } =
        rest;
    if grid.units == 0 {
        return Ok(());
    }
    let args = PipelineArgs { functor, fit, grid, threads, shared_bytes, cluster, is_persistent };
    let plan = kernel::plan::<K>(&args, Geometry::new(), device.info(), &loaded)?;
    with_stand_ins(stream, &args.functor, &tiles, &|stand_ins| {
        let cx = Lowering { stream, tiles: TileLaunch { stand_ins, ..tiles } };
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
