//! The kernel for packed weights, and the choice of its tile and its splits.

use bytemuck::Pod;

use super::epilogue::{QuantEpilogueFn, reborrow};
use super::few::{self, FEW, Planner, Right};
use super::finish::{finish, finish_nothing};
use super::scaled_operands::Factors;
use super::tiling::{self, HOPPER, PORTABLE, VARIANTS, pipeline_of};
use super::weights::WeightCodes;
use super::{gemv, scaled_kernel, unpack};
use crate::ops::axes::planned_multiprocessors;
use crate::ops::gemm::cost::{FITTED, overlapped};
use crate::ops::gemm::finish::Partials;
use crate::ops::gemm::problem::Sizes;
use crate::ops::{Gather, GatherArgs};
use crate::prelude::*;
use crate::{Pipelined, TileFn, TilePolicy};

type Operands<'a, F> =
    super::packed::Operands<'a, <F as QuantEpilogueFn>::Input, <F as QuantEpilogueFn>::Output>;

/// Each tile's rows of `a`, and on an H100 its microseconds for a step of 4-bit weights, for one of 8-bit ones, and
/// for its stores. All times are less what every launch costs, as GEMM's are.
const TILES: [(u32, [f32; 2], f32); 3] =
    [(16, [0.8, 0.62], 0.0), (64, [1.08, 0.79], 0.6), (128, [1.49, 1.06], 1.1)];
const START_US: f32 = 2.7;
/// A launch that decodes the weights, and each million of them.
const UNPACK_US: [f32; 2] = [2.7, 1.4];
/// A launch that adds splits, and each million of their sums.
const FINISH_US: [f32; 2] = [3.6, 2.2];
/// Of the time that `few` would take for weights that need no decoding.
const FEW_SHARE: f32 = 1.1;
/// No split has fewer steps.
const SHORTEST_SPLIT: usize = 2;

/// Evaluates an expression in which `$Kernel` is the one with so many rows of `a`.
macro_rules! with_kernel {
    ($tokens:expr, $Kernel:ident => $body:expr) => {
        match $tokens {
            16 => with_kernel!(@as $Kernel = 16, $body),
            64 => with_kernel!(@as $Kernel = 64, $body),
            _ => with_kernel!(@as $Kernel = 128, $body),
        }
    };
    (@as $Kernel:ident = $tokens:literal, $body:expr) => {{
        type $Kernel<F> = Pipelined<GemmPacked<F, $tokens>>;
        $body
    }};
}

#[derive(Clone, Copy)]
struct Plan {
    name: Variant,
    /// 0 where the weights are decoded first.
    tokens: u32,
    splits: usize,
    microseconds: f32,
}

fn plans<F: QuantEpilogueFn>(
    pipeline: Variant,
    operands: &Operands<'_, F>,
    device: &Device,
) -> impl Iterator<Item = Plan> {
    let (weights, [m, n]) = (operands.weights, [0, 1].map(|axis| operands.c.shape()[axis]));
    let (steps, room) = (weights.steps(), planned_multiprocessors(device.info()));
    let bytes = weights.codes.len() as f32 + 2.0 * m as f32 * (weights.shape[0] + n) as f32;
    let memory = FITTED.per_megabyte * bytes * 1e-6;
    let plain = scaled_kernel::plain_microseconds::<F>([m, n, weights.shape[0]], device);
    let decoded = plain.filter(|_| !pipeline.is_portable() && steps > 0).map(|plain| {
        let unpack = UNPACK_US[0] + UNPACK_US[1] * (n * weights.shape[0]) as f32 * 1e-6;
        let name = pipeline.configured(&["decoded"], [1]);
        Plan { name, tokens: 0, splits: 1, microseconds: unpack + FITTED.hopper_start + plain }
    });
    let fused = TILES.into_iter().flat_map(move |(tokens, step_us, tile_us)| {
        let policy = with_kernel!(tokens, Kernel => Kernel::<F>::policy(pipeline, device));
        let with_tile = move |TilePolicy { m: cols, .. }| {
            let tiles = (m.div_ceil(tokens as usize) * n.div_ceil(cols)).max(1);
            // As many as fill the device once or a few times.
            let all = [0, 1, 2, 3]
                .map(|rounds| (rounds * room / tiles).min(steps / SHORTEST_SPLIT).max(1));
            let step_us = step_us[weights.format.bits() / 8];
            (0..all.len()).filter(move |&i| i == 0 || all[i] > all[i - 1]).map(move |i| {
                let (splits, sums) = (all[i], (all[i] * m * n) as f32 * 1e-6);
                let each = tile_us + step_us * steps.div_ceil(splits) as f32;
                let finish = if splits > 1 { FINISH_US[0] + FINISH_US[1] * sums } else { 0.0 };
                let on_chip = (tiles * splits).div_ceil(room) as f32 * each;
                let name =
                    pipeline.configured(&["m", "n", "split"], [tokens, cols as u32, splits as u32]);
                Plan {
                    name,
                    tokens,
                    splits,
                    microseconds: START_US + overlapped(&[on_chip, memory]) + finish,
                }
            })
        };
        policy.into_iter().flat_map(with_tile)
    });
    fused.chain(decoded)
}

fn planner<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> Option<Planner> {
    let (&[m, k], [_, n]) = (operands.a.shape().try_into().ok()?, operands.weights.shape);
    Planner::new::<F>(&[operands.a], [m, n, k], device).filter(|_| operands.multiplies)
}

fn takes_gemv<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> bool {
    let [k, n] = operands.weights.shape;
    planner::<F>(operands, device).is_some()
        && gemv::applies::<F>([operands.a.shape()[0], n, k], device)
}

/// Whether `few` means that kernel.
fn prefers_gemv<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> bool {
    takes_gemv::<F>(operands, device) && gemv::is_faster(&operands.weights, device.info())
}

pub fn prefers<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> Option<Variant> {
    if prefers_gemv::<F>(operands, device) {
        return Some(FEW);
    }
    let (_, few) = planner::<F>(operands, device)?.best(FEW)?;
    let pipeline = if applies::<F>(HOPPER, operands, device) { HOPPER } else { PORTABLE };
    let mut others = plans::<F>(pipeline, operands, device);
    others.all(|plan| FEW_SHARE * few < plan.microseconds).then_some(FEW)
}

pub fn applies<F: QuantEpilogueFn>(
    variant: Variant,
    operands: &Operands<'_, F>,
    device: &Device,
) -> bool {
    match variant {
        FEW => planner::<F>(operands, device).is_some(),
        _ => tiling::applies::<GemmPacked<F, 16>>(variant, device),
    }
}

pub fn configure<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> Vec<Variant> {
    let all = VARIANTS.iter().flat_map(|&pipeline| plans::<F>(pipeline, operands, device));
    let few = planner::<F>(operands, device).into_iter().flat_map(|it| it.configurations());
    let gemv = takes_gemv::<F>(operands, device).then(gemv::name);
    all.map(|plan| plan.name).chain(few).chain(gemv).collect()
}

/// The arguments have been checked.
pub fn enqueue<'a, F: QuantEpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    operands: Operands<'a, F>,
    variant: Variant,
) -> Result<()> {
    if operands.c.is_empty() {
        return Ok(());
    }
    if !operands.multiplies {
        return finish_nothing::<F>(stream, functor, operands.c);
    }
    let (pipeline, device) = (pipeline_of(variant), stream.device());
    let is_few = variant.name() == FEW.name();
    let is_gemv = variant == gemv::name() || variant == FEW && prefers_gemv::<F>(&operands, device);
    let few =
        (is_few && !is_gemv).then(|| planner::<F>(&operands, device)?.best(variant)).flatten();
    let best = (plans::<F>(pipeline, &operands, device).take_while(|_| !is_few))
        .filter(|plan| !variant.is_configured() || plan.name == variant)
        .min_by(|a, b| a.microseconds.total_cmp(&b.microseconds));
    // With none, the launch says why the device has no code.
    let (tokens, splits) = best.map_or((16, 1), |plan| (plan.tokens, plan.splits));
    let Operands::<F> { a, weights, mut c, .. } = operands;
    let (m, [k, n]) = (a.shape()[0], weights.shape);
    let gathered = weights.order.map(|order| gathered(stream, a, order)).transpose()?;
    let a = gathered.as_ref().map_or(Ok(a), |it| it.view([m, k]))?;
    if is_gemv {
        return gemv::enqueue::<F>(stream, functor, a, &weights, c);
    }
    if let Some((plan, _)) = few {
        return few::enqueue::<F>(stream, functor, a, Right::Packed(&weights), c, plan);
    }
    if tokens == 0 {
        let all = unpack::unpacked(stream, weights)?;
        let b = all.view(unpack::padded(weights))?.narrow(0, ..n)?.narrow(1, ..k)?.t();
        let operands = Factors::new(a, b, None, c.reborrow());
        return scaled_kernel::enqueue::<F>(
            stream,
            reborrow::<F>(&mut functor),
            operands,
            pipeline,
        );
    }
    let mut partials = Partials::if_split::<f32>(stream, Sizes { batches: 1, m, n, k }, splits)?;
    let args = GemmPackedArgs {
        codes: weights.codes.into(),
        groups: weights.groups.into(),
        a: a.into(),
        format: weights.format,
        parts: 8 / weights.format.bits() as i32,
        group_bits: weights.group_bits as i32,
        streams: m <= tokens as usize && device.info().streams(weights.codes.len()),
        splits,
        c: c.reborrow().into(),
        partials: partials.as_mut().map(Partials::bytes),
        functor: reborrow::<F>(&mut functor),
    };
    with_kernel!(tokens, Kernel => Kernel::<F>::launch_variant(stream, args, pipeline))?;
    finish::<F>(stream, partials, functor, c)
}

fn gathered<T: Storage>(
    stream: &Stream,
    a: View<'_, T>,
    order: Slice<'_, u32>,
) -> Result<Buffer<T>> {
    // None is bad, and with a count the gather does not wait to say so.
    let (mut copy, mut bad) = (stream.scratch(a.len())?, stream.zeros(1)?);
    let args = GatherArgs::new(a, order, copy.view_mut(a.shape())?);
    Gather::launch(stream, args.axis(1).bad_count(&mut bad))?;
    Ok(copy)
}

#[derive(KernelArgs)]
struct GemmPackedArgs<'a, A, T: Storage + Pod, O: Storage + Pod> {
    codes: Tiled<'a, u8>,
    groups: Tiled<'a, u8>,
    a: Tiled<'a, T>,
    c: TiledMut<'a, O>,
    format: WeightCodes,
    /// Of 64 values of k, in a step.
    parts: i32,
    group_bits: i32,
    streams: bool,
    splits: usize,
    partials: Option<SliceMut<'a, u8>>,
    functor: A,
}

#[functor(
    source = "tilekit/quant/packed.hpp",
    functor = "tilekit::skeletons::gemm::PackedTiles",
    skeleton = QuantEpilogueFn,
    TOKENS = [16, 64, 128]
)]
struct GemmPacked<F, const TOKENS: u32>;

// SAFETY: only `enqueue` makes the arguments: packed weights, checked operands, and partials for the splits.
// Each block stores its own tile, clipped at the edges. `QuantEpilogueFn` vouches for the functor, which
// was validated.
unsafe impl<F: QuantEpilogueFn, const TOKENS: u32> TileFn for GemmPacked<F, TOKENS> {
    type Args<'a> = GemmPackedArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        [1, 1, args.c.dims()[3], args.c.dims()[2]]
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits
    }
}
