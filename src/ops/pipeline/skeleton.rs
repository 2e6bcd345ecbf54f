//! A tile kernel as an op with a variant for each pipeline.

use std::marker::PhantomData;

use super::launch::{self, Multistage, Specialized};
use crate::backend::ArgName;
use crate::kernel::{Checked, Functor, enqueue_through_launch};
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
/// has no data race, and keeps to its arguments' elements. The layer's own copies do the latter at any
/// coordinates whose column is a multiple of 16 bytes from 0.
pub unsafe trait TileFn: Functor {
    /// What the kernel is called with. Its operands are [`Tiled`] and [`TiledMut`].
    type Args<'a>: KernelArgs;

    /// Refuses arguments that the kernel is not right for.
    fn validate(args: &Self::Args<'_>) -> Result<()>;

    /// The two batch axes, the rows and the columns that are cut into tiles: as a rule, an output's
    /// [`dims`](TiledMut::dims).
    fn extent(args: &Self::Args<'_>) -> [usize; 4];
}

/// The op that runs the kernel `F`: as `hopper`, a persistent and warp-specialized pipeline of TMA and
/// wgmma, or as `portable`, a multistage one.
pub struct Pipelined<F>(PhantomData<fn() -> F>);

const HOPPER: Variant = Variant::specialized("hopper");
const PORTABLE: Variant = Variant::portable("portable");

impl<F: TileFn> Launch for Pipelined<F> {
    type Arguments<'a> = F::Args<'a>;

    const VARIANTS: &'static [Variant] = &[HOPPER, PORTABLE];

    fn op_name() -> String {
        F::name()
    }

    fn check_arguments(args: &F::Args<'_>) -> Result<()> {
        args.visit(ArgName::named("args"), &mut |name, region| {
            if region.is_tiled { region.check_tiled(name) } else { Ok(()) }
        })?;
        F::validate(args)
    }

    fn applies(variant: Variant, _args: &F::Args<'_>, device: &Device) -> bool {
        variant == PORTABLE
            || (device.info().arch == "sm_90" && launch::fits::<Specialized<F>>(device))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, Checked { args, variant }: Checked<'_, Self>) -> Result<()> {
        match variant {
            HOPPER => launch::enqueue::<F, Specialized<F>>(stream, args),
            _ => launch::enqueue::<F, Multistage<F>>(stream, args),
        }
    }
}
