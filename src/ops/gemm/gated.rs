//! Two products of one input, with a gated activation as their epilogue.

use std::marker::PhantomData;

use super::gate::{Gate, GateArgs};
use super::gemv::{GEMV_ROWS, GemvPlan};
use super::linear::{Activation, Gemm, GemmArgs};
use super::small::has_rows_of_packs;
use super::{few, hopper, portable};
use crate::ops::axes::{DIRECT_CARVEOUT, PACK_BYTES};
use crate::ops::padding::in_whole_packs;
use crate::prelude::*;
use crate::{Checked, Pipelined, TileFn};

/// Two launches of `Gemm` and one of `Gate`.
const APART: Variant = Variant::portable("apart");

/// The columns of a team of `few`, and its most rows.
const GATED_TILE: usize = 16;
const MAX_ROWS: usize = 32;
const MIN_WARPS: usize = 4;
const MAX_WARPS: usize = 16;

/// `c = activation(a · gate) * (a · up)`, as in SwiGLU, of `f16`, `bf16` or `f32`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (a, weights, mut c) = ([1.0f32, 2.0], [3.0, 4.0, 0.5, 1.0], [0.0f32]);
/// let (gate, up) = (weights[..2].view([2, 1])?, weights[2..].view([2, 1])?);
/// GatedGemm::run(GatedGemmArgs::new(Activation::Relu, a.view([1, 2])?, gate, up, c.view_mut([1, 1])?))?;
/// assert_eq!(c, [27.5]);
/// # Ok::<(), Error>(())
/// ```
pub struct GatedGemm<T>(PhantomData<fn() -> T>);

/// The arguments of [`GatedGemm`].
#[derive(Debug, OpArgs)]
pub struct GatedGemmArgs<'a, T: Float>(GatedFewArgs<'a, T>);

impl<'a, T: Float> GatedGemmArgs<'a, T> {
    /// `a` is `[m, k]`, `gate` and `up` are `[k, n]`, and `c` is `[m, n]`, at any strides.
    pub fn new(
        activation: Activation,
        a: impl Into<View<'a, T>>,
        gate: impl Into<View<'a, T>>,
        up: impl Into<View<'a, T>>,
        c: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self(GatedFewArgs {
            activation,
            a: a.into(),
            gate: gate.into().t(),
            up: up.into().t(),
            c: c.into(),
            early_blocks: 0,
            ahead: 0,
            streams: false,
        })
    }
}

impl<T: Float> Launch for GatedGemm<T> {
    type Arguments<'a> = GatedGemmArgs<'a, T>;

    const VARIANTS: &'static [Variant] = &[few::VARIANT, hopper::VARIANT, portable::VARIANT, APART];

    fn check_arguments(GatedGemmArgs(args): &Self::Arguments<'_>) -> Result<()> {
        if size_of::<T>() > 4 {
            return Err(Error::invalid_argument("a", "is of f64; it must be f16, bf16 or f32"));
        }
        let (gate, up) = (args.gate.t(), args.up.t());
        match [args.a.shape(), gate.shape(), up.shape(), args.c.shape()] {
            [&[m, k], &[depth, n], up, c] if depth == k && up == [k, n] && c == [m, n] => Ok(()),
            [a, gate, up, c] => Err(Error::invalid_argument(
                "a",
                format!(
                    "is {a:?}, `gate` is {gate:?}, `up` is {up:?} and `c` is {c:?}; they must be [m, k], [k, n], \
                     [k, n] and [m, n]"
                ),
            )),
        }
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        if Self::check_arguments(args).is_err() || variant == APART {
            return variant == APART;
        }
        let GatedFewArgs { activation, a, gate, up, .. } = &args.0;
        let ([m, k], n) = ([a.shape()[0], a.shape()[1]], gate.shape()[0]);
        let fuses = *activation != Activation::Gelu
            && [m, n, k].iter().all(|len| (1..1 << 30).contains(len));
        if variant != few::VARIANT {
            return fuses && Pipelined::<GatedTiles<T>>::policy(variant, device).is_some();
        }
        let is_packed = k.is_multiple_of(PACK_BYTES / size_of::<T>())
            && [a, gate, up].iter().all(|it| has_rows_of_packs(it.layout()));
        fuses && m <= MAX_ROWS && is_packed && GatedFew::<T, 16>::is_available(device)
    }

    fn prefers(_args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        device.info().is_plain_cpu().then_some(APART)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (GatedGemmArgs(args), variant) = checked.into_parts();
        if variant == few::VARIANT {
            return enqueue_few(stream, args);
        }
        let GatedFewArgs { activation, a, gate, up, c, .. } = args;
        let (gate, up) = (gate.t(), up.t());
        if variant != APART {
            let args = GatedTilesArgs {
                a: a.into(),
                gate: gate.into(),
                up: up.into(),
                c: c.into(),
                activation,
            };
            return Pipelined::<GatedTiles<T>>::launch_variant(stream, args, variant);
        }
        let product = |b| -> Result<Buffer<T>> {
            let mut product = stream.scratch(c.len())?;
            Gemm::launch(stream, GemmArgs::new(a, b, product.view_mut(c.shape())?))?;
            Ok(product)
        };
        let (gate, up) = (product(gate)?, product(up)?);
        Gate::launch(
            stream,
            GateArgs::new(activation, gate.view(c.shape())?, up.view(c.shape())?, c),
        )
    }
}

fn enqueue_few<T: Float>(stream: &Stream, args: GatedFewArgs<'_, T>) -> Result<()> {
    // An input that starts anywhere is copied, so that no address chooses the kernel.
    let [room_a, room_gate, room_up] = &mut [None, None, None];
    let args = GatedFewArgs {
        a: in_whole_packs(stream, args.a, room_a)?,
        gate: in_whole_packs(stream, args.gate, room_gate)?,
        up: in_whole_packs(stream, args.up, room_up)?,
        ..args
    };
    let ([m, k], rows) = ([0, 1].map(|axis| args.a.shape()[axis]), 2 * args.gate.shape()[0]);
    let device = stream.device().info();
    if m == 1 && GemvPlan::fills::<T>(rows, k, device) {
        let GatedFewArgs { activation, a, gate, up, c, .. } = args;
        let plan = GemvPlan::new::<T>(rows, k, device);
        return GatedGemv::launch(stream, GatedGemvArgs { plan, activation, a, gate, up, c });
    }
    let [warps, teams] = args.block(device);
    let early_blocks = MAX_WARPS / (warps * teams) * device.multiprocessors as usize;
    let team_rows = 2 * GATED_TILE;
    let args = GatedFewArgs {
        early_blocks: early_blocks as u32,
        ahead: few::ahead::<T>(rows.min(early_blocks * teams * team_rows), k) * team_rows as u32,
        streams: device.streams(rows * k * size_of::<T>()),
        ..args
    };
    match m {
        ..=16 => GatedFew::<T, 16>::launch(stream, args),
        _ => GatedFew::<T, 32>::launch(stream, args),
    }
}

#[derive(KernelArgs)]
struct GatedTilesArgs<'a, T: Element> {
    a: TiledA<'a, T>,
    gate: TiledB<'a, T>,
    up: TiledB<'a, T>,
    c: TiledMut<'a, T>,
    activation: Activation,
}

#[functor(source = "device/ops/gemm/gated.hpp", T = [f16, bf16])]
struct GatedTiles<T>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `c`.
unsafe impl<T: Element> TileFn for GatedTiles<T> {
    type Args<'a> = GatedTilesArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }
}

/// The inputs have k last.
#[derive(Debug, KernelArgs)]
struct GatedFewArgs<'a, T: Element> {
    activation: Activation,
    a: View<'a, T>,
    gate: View<'a, T>,
    up: View<'a, T>,
    c: ViewMut<'a, T>,
    /// The first round, and the weights that each of its teams prefetches.
    early_blocks: u32,
    ahead: u32,
    streams: bool,
}

impl<T: Element> GatedFewArgs<'_, T> {
    /// The warps of a team of `few`, and a block's teams.
    fn block(&self, device: &DeviceInfo) -> [usize; 2] {
        let tiles = self.c.shape()[1].div_ceil(GATED_TILE);
        let each = tiles.div_ceil(device.multiprocessors as usize);
        // Fewer warps would read the weights in too short runs.
        if self.a.shape()[0] > 16 && each * MIN_WARPS > MAX_WARPS {
            return [MIN_WARPS, 1];
        }
        // A block fills a multiprocessor. Smaller ones that start early would crowd into the first that are free.
        let teams = each.div_ceil(each.div_ceil(MAX_WARPS));
        [MAX_WARPS / teams, teams]
    }
}

#[kernel(
    source = "device/ops/gemm/gated_few.hpp",
    constants = [GATED_TILE],
    archs = ["sm_80+"],
    T = [f16, bf16],
    ROWS = [16, 32],
    max_threads = 512, min_blocks = 1
)]
struct GatedFew<T, const ROWS: u32>;

// SAFETY: only `GatedGemm` launches it, where it applies: the shapes match, `a` fits a tile, and the inputs lie in packs.
// Each team stores its own columns, and each warp has shared memory.
unsafe impl<T: Element, const ROWS: u32> TiledKernel for GatedFew<T, ROWS> {
    type Args<'a> = GatedFewArgs<'a, T>;

    const CARVEOUT: Option<usize> = DIRECT_CARVEOUT;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        let [warps, teams] = args.block(device);
        Dim3::xy(32 * warps as u32, teams as u32)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y * GATED_TILE as u32).grid_covering(args.c.shape()[1])
    }

    fn dynamic_shared_bytes(_args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> usize {
        (block.x * block.y / 32 * ROWS) as usize * size_of::<[[f32; GATED_TILE]; 2]>()
    }
}

#[derive(KernelArgs)]
struct GatedGemvArgs<'a, T: Element> {
    plan: GemvPlan,
    activation: Activation,
    a: View<'a, T>,
    gate: View<'a, T>,
    up: View<'a, T>,
    c: ViewMut<'a, T>,
}

#[kernel(
    source = "device/ops/gemm/gated_gemv.hpp",
    constants = [GEMV_ROWS],
    archs = ["sm_80+"],
    T = [f16, bf16],
    max_threads = 512, min_blocks = 2
)]
struct GatedGemv<T>;

// SAFETY: as for `GatedFew`, with one row. Each block stores its own columns, clipped at the edge.
unsafe impl<T: Element> TiledKernel for GatedGemv<T> {
    type Args<'a> = GatedGemvArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.plan.threads)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.plan.blocks))
    }
}
