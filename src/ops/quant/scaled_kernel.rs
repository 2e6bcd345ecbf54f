//! The kernel for products with scales or groups.

use bytemuck::Pod;

use super::epilogue::{QuantEpilogueFn, check_built, reborrow};
use super::few::{self, FEW, Planner, Right};
use super::finish::{finish, finish_nothing};
use super::scaled_operands::{Factors, SCALE_BLOCK, Scales};
use super::tiling::{self, ChosenTile, Needs, Outline};
use crate::ops::gemm::cost::FITTED;
use crate::ops::gemm::finish::Partials;
use crate::ops::gemm::problem::Sizes;
use crate::ops::{Cast, CastArgs};
use crate::prelude::*;
use crate::{GroupTiles, Layout, Pipelined, TileFn, Tiling};

type Operands<'a, F> = Factors<'a, <F as QuantEpilogueFn>::Input, <F as QuantEpilogueFn>::Output>;

/// Without `hopper`, `few` takes so many rows, and what it does in the time that `portable` needs to start.
const FEW_ROWS: usize = 32;
const FEW_US: f32 = FITTED.tiles_wait[0][0];
/// Of its model's time, that it takes where it streams `b`.
const STREAMING_SHARE: f32 = 0.85;

pub fn check<F: QuantEpilogueFn>(functor: &F::Args<'_>, operands: &Operands<'_, F>) -> Result<()> {
    check_built::<F>()?;
    operands.check()?;
    F::validate(functor, operands.c.shape())
}

fn planner<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> Option<Planner> {
    let (&[m, k], &[_, n]) = (operands.a.shape(), operands.b.shape()) else { return None };
    let inputs = (F::Input::TYPE.is_float8() && operands.multiplies)
        .then(|| [operands.a, operands.b.t()])?;
    Planner::new::<F>(&inputs, [m, n, k], device)
}

pub fn prefers<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> Option<Variant> {
    let planner = planner::<F>(operands, device)?;
    let streams = operands.c.shape()[0] <= 16 && device.info().streams(operands.b.len());
    let few = planner.best(FEW)?.1 * if streams { STREAMING_SHARE } else { 1.0 };
    let outline = outline::<F>(operands, &operands.check().ok()?).ok()?;
    let is_faster = match outline.choice::<GemmScaled<F>>(device) {
        Some((_, hopper)) => {
            few + planner.copies([operands.a, operands.b.t()]) < FITTED.hopper_start + hopper
        }
        None => operands.c.shape()[0] <= FEW_ROWS || few < FEW_US,
    };
    is_faster.then_some(FEW)
}

pub fn applies<F: QuantEpilogueFn>(
    variant: Variant,
    operands: &Operands<'_, F>,
    device: &Device,
) -> bool {
    match variant {
        FEW => planner::<F>(operands, device).is_some(),
        _ => tiling::applies::<GemmScaled<F>>(variant, device),
    }
}

pub fn configure<F: QuantEpilogueFn>(operands: &Operands<'_, F>, device: &Device) -> Vec<Variant> {
    let outline = operands.check().and_then(|scales| outline::<F>(operands, &scales));
    let all = outline.map_or(Vec::new(), |it| it.configurations::<GemmScaled<F>>(device));
    let few = planner::<F>(operands, device).into_iter().flat_map(|it| it.configurations());
    all.into_iter().map(|(variant, _)| variant).chain(few).collect()
}

/// The model's time for K-major matrices of this m, n and k, on `hopper`.
pub fn plain_microseconds<F: QuantEpilogueFn>(
    [m, n, k]: [usize; 3],
    device: &Device,
) -> Option<f32> {
    let pitch = k.next_multiple_of(64) as isize;
    let a = Layout::strided(&[m, k], &[pitch, 1]).ok()?;
    let b = Layout::strided(&[k, n], &[1, pitch]).ok()?;
    let tilings = Pipelined::<GemmScaled<F>>::tilings(&a, &b, size_of::<F::Output>(), device)?;
    Some(tilings.microseconds(tilings.best(None)))
}

/// `[groups, k, n]`.
fn matrices<'a, T: Pod>(b: View<'a, T>) -> Result<View<'a, T>> {
    if let [k, n] = *b.shape() { b.broadcast([1, k, n]) } else { Ok(b) }
}

fn outline<F: QuantEpilogueFn>(operands: &Operands<'_, F>, scales: &Scales<'_>) -> Result<Outline> {
    let has_groups = operands.sizes.is_some();
    let needs = Needs {
        has_groups,
        // Splits are added as floats.
        may_split: !has_groups && !scales.sums_integers::<F::Input>(),
        promotes: size_of::<F::Input>() == 1 && !scales.sums_integers::<F::Input>(),
        block_cols: if scales.b_blocks.is_some() { SCALE_BLOCK as usize } else { 1 },
    };
    let (a, b) = (*operands.a.layout(), *matrices(operands.b)?.layout());
    Ok(Outline { a, b, output_bytes: size_of::<F::Output>(), needs })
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
    let (scales, is_few) = (operands.check()?, variant.name() == FEW.name());
    if is_few
        && let Some((plan, _)) =
            planner::<F>(&operands, stream.device()).and_then(|it| it.best(variant))
    {
        let right = Right::Scaled(operands.b.t(), &scales);
        return few::enqueue::<F>(stream, functor, operands.a, right, operands.c, plan);
    }
    let tiling =
        outline::<F>(&operands, &scales)?.tiling::<GemmScaled<F>>(variant, stream.device());
    // With none, the launch says why the device has no code.
    let tiling = tiling.unwrap_or(Tiling::new(128, 128));
    let (b, Factors { a, sizes, mut c, .. }) = (matrices(operands.b)?, operands);
    let (m, [groups, k, n]) = (a.shape()[0], [0, 1, 2].map(|axis| b.shape()[axis]));
    let table = sizes.map(|sizes| GroupTiles::new(stream, sizes, m, tiling.m)).transpose()?;
    let mut room = None;
    let column_scales = scales.columns.map(|view| dense(stream, view, &mut room)).transpose()?;
    let sizes = Sizes { batches: 1, m, n, k };
    let mut partials = Partials::if_split::<f32>(stream, sizes, tiling.splits)?;
    let args = GemmScaledArgs {
        a: a.broadcast([groups, m, k])?.into(),
        b: b.into(),
        c: c.reborrow().into(),
        groups: table.as_ref().map(GroupTiles::table),
        extent_rows: table.as_ref().map_or(m, GroupTiles::extent_rows),
        tile: ChosenTile::new(tiling),
        partials: partials.as_mut().map(Partials::bytes),
        column_scales,
        functor: reborrow::<F>(&mut functor),
        row_scales: scales.rows,
        group_scales: scales.groups,
        a_blocks: scales.a_blocks,
        b_blocks: scales.b_blocks,
    };
    Pipelined::<GemmScaled<F>>::launch_variant(stream, args, tiling::pipeline_of(variant))?;
    finish::<F>(stream, partials, functor, c)
}

/// The view if it has no gaps, and else a copy in `room`.
fn dense<'a>(
    stream: &Stream,
    view: View<'a, f32>,
    room: &'a mut Option<Buffer<f32>>,
) -> Result<Slice<'a, f32>> {
    if let Some(slice) = view.to_slice() {
        return Ok(slice);
    }
    let copy = room.insert(stream.scratch(view.len())?);
    Cast::launch(stream, CastArgs::new(view, copy.view_mut(view.shape())?))?;
    Ok(copy.as_slice())
}

#[derive(KernelArgs)]
struct GemmScaledArgs<'a, A, T: Storage + Pod, O: Storage + Pod> {
    a: TiledA<'a, T>,
    b: TiledB<'a, T>,
    c: TiledMut<'a, O>,
    groups: Option<Slice<'a, [i32; 4]>>,
    extent_rows: usize,
    tile: ChosenTile,
    partials: Option<SliceMut<'a, u8>>,
    column_scales: Option<Slice<'a, f32>>,
    functor: A,
    row_scales: Option<View<'a, f32>>,
    group_scales: Option<View<'a, f32>>,
    a_blocks: Option<View<'a, f32>>,
    b_blocks: Option<View<'a, f32>>,
}

#[functor(
    source = "tilekit/quant/scaled.hpp",
    functor = "tilekit::skeletons::gemm::ScaledTiles",
    skeleton = QuantEpilogueFn,
    constants = [SCALE_BLOCK]
)]
struct GemmScaled<F>;

// SAFETY: only `enqueue` makes the arguments: checked operands and scales, partials for the splits, and
// a table of this tile, whose rows no two entries share whatever the sizes are. The kernel clamps each
// scale's index. `QuantEpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: QuantEpilogueFn> TileFn for GemmScaled<F> {
    type Args<'a> = GemmScaledArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        [1, 1, args.extent_rows, args.c.dims()[3]]
    }

    fn tiling(args: &Self::Args<'_>) -> Option<Tiling> {
        Some(args.tile.get())
    }
}
