//! A tile kernel as an op with a variant for each pipeline.

use std::marker::PhantomData;

use super::exports::Exports;
use super::launch::{self, Multistage, Specialized};
use super::tiling::{Tiling, Tilings};
use crate::Layout;
use crate::backend::ArgName;
use crate::kernel::{Checked, Compiled, Functor};
use crate::prelude::*;

/// A C++ kernel on the tile layer, which says what to load and what to compute for one tile of its
/// output. [`Pipelined`] launches it.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ struct has one more
/// template parameter than the Rust one, its target, and states its own threads, shared memory and
/// tiles. `docs/pipelines.md` is the manual, and `examples/tile-kernels` has whole kernels.
///
/// # Safety
/// For all arguments that [`validate`](Self::validate) accepts, whatever the buffers hold, the kernel
/// has no data race, and keeps to its arguments' elements. The layer's copies of tiled operands do the
/// latter at any coordinates whose column is a multiple of 16 bytes from 0. A copy from a `Matrix` also
/// needs rows of whole, aligned packs of 16 bytes. With `operands`, a tile may have any of its sizes.
/// With a table of `groups`, [`tiling`](Self::tiling) gives the table's rows and a `cluster_m` of 1.
pub unsafe trait TileFn: Functor {
    /// What the kernel is called with. Its operands are [`Tiled`], [`TiledA`], [`TiledB`] and [`TiledMut`].
    type Args<'a>: KernelArgs;

    /// Refuses arguments that the kernel is not right for.
    fn validate(args: &Self::Args<'_>) -> Result<()>;

    /// The two batch axes, the rows and the columns that are cut into tiles: as a rule, an output's
    /// [`dims`](TiledMut::dims).
    fn extent(args: &Self::Args<'_>) -> [usize; 4];

    /// For split-K: how many blocks take each tile. Each is told its `split` among them.
    fn splits(args: &Self::Args<'_>) -> usize {
        Self::tiling(args).map_or(1, |tiling| tiling.splits)
    }

    /// For a kernel that names its `operands`, on sm_90: one of its [`tilings`](Pipelined::tilings).
    /// With none, the pipeline takes the best.
    fn tiling(_args: &Self::Args<'_>) -> Option<Tiling> {
        None
    }

    /// Whether all tiles take about as long, so that `PairedOrder` need pair none.
    fn has_even_tiles(_args: &Self::Args<'_>) -> bool {
        false
    }
}

/// What a kernel's C++ states of its shape on one device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TilePolicy {
    /// The rows of a block's tile.
    pub m: usize,
    /// Its columns.
    pub n: usize,
    /// The length of a step; 0 if the policy has none.
    pub k: usize,
    /// The most stages of any channel.
    pub stages: usize,
    /// The blocks that are sure to fit one multiprocessor's registers.
    pub min_blocks: usize,
}

/// The op that runs the kernel `F`: as `hopper`, a persistent and warp-specialized pipeline of TMA and
/// wgmma, or as `portable`, a multistage one.
pub struct Pipelined<F>(PhantomData<fn() -> F>);

const HOPPER: Variant = Variant::specialized("hopper");
const PORTABLE: Variant = Variant::portable("portable");

impl<F: TileFn> Pipelined<F> {
    /// The shape of one of the op's [`VARIANTS`](Launch::VARIANTS), read from its image. There is
    /// none if the device cannot run it.
    pub fn policy(variant: Variant, device: &Device) -> Option<TilePolicy> {
        let exports = Self::exports(variant, device)?;
        let ([m, n, k], stages) = (exports.tile.map(|len| len as usize), exports.stages as usize);
        Some(TilePolicy { m, n, k, stages, min_blocks: exports.blocks_per_multiprocessor as usize })
    }

    /// What `hopper` chooses among for an A of `[…, m, k]`, Bs of `[…, k, n]` with the same batch axes,
    /// and an output of elements so large. There are none unless the kernel names its `operands`, and
    /// the device can run that variant.
    pub fn tilings(
        a: &Layout,
        b: &Layout,
        output_bytes: usize,
        device: &Device,
    ) -> Option<Tilings> {
        let exports = Self::exports(HOPPER, device).filter(|it| it.fitted_products > 0)?;
        Tilings::of_layouts(a, &b.transposed(), output_bytes, exports, device.info())
    }

    fn exports(variant: Variant, device: &Device) -> Option<Exports> {
        match variant {
            HOPPER if device.info().arch == "sm_90" => {
                Exports::if_runnable::<Specialized<F>>(device)
            }
            PORTABLE => Exports::if_runnable::<Multistage<F>>(device),
            _ => None,
        }
    }
}

impl<F: TileFn> Launch for Pipelined<F> {
    type Arguments<'a> = F::Args<'a>;

    const VARIANTS: &'static [Variant] = &[HOPPER, PORTABLE];

    fn op_name() -> String {
        F::name()
    }

    fn check_arguments(args: &F::Args<'_>) -> Result<()> {
        args.visit(ArgName::named("args"), &mut |name, region| {
            if region.role.is_some() { region.check_tiled(name) } else { Ok(()) }
        })?;
        F::validate(args)
    }

    fn applies(variant: Variant, _args: &F::Args<'_>, device: &Device) -> bool {
        match variant {
            HOPPER => Self::policy(variant, device).is_some(),
            // An instance that was not built at all goes on to the error that says so.
            _ => Multistage::<F>::instance().is_some() || Specialized::<F>::instance().is_none(),
        }
    }

    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()> {
        Self::launch_variant(stream, args, variant)
    }

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        match variant {
            HOPPER => launch::enqueue::<F, Specialized<F>>(stream, args),
            _ => launch::enqueue::<F, Multistage<F>>(stream, args),
        }
    }
}
