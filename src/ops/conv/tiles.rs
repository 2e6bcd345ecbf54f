//! Convolution as an implicit GEMM.

use super::problem::{Operands, Problem};
use super::wide_pixels::with_wide_pixels;
use super::windows::{MAX_PIXELS, WindowAxis};
use crate::ops::checks::inapplicable;
use crate::ops::gemm::epilogue::reborrow;
use crate::ops::padding::in_whole_packs;
use crate::ops::{Cast, CastArgs, EpilogueFn};
use crate::prelude::*;
use crate::{Pipelined, TileFn, TilePolicy};

pub const HOPPER: Variant = Variant::specialized("hopper");
pub const PORTABLE: Variant = Variant::portable("portable");

/// Evaluates `$body` with `$Op` as the op whose tile has so many filters, which is one of those listed.
macro_rules! with_op {
    ($kernel:ident, $filters:expr; $($each:literal)*; |$Op:ident| $body:expr) => {
        match $filters {
            $($each => {
                type $Op<F> = Pipelined<$kernel<F, $each>>;
                $body
            })*
            _ => unreachable!("only these are asked for"),
        }
    };
}

/// As `[pixels, channels]`, if the pixels are evenly spaced.
fn as_matrix<T: Element>(view: View<'_, T>) -> Option<View<'_, T>> {
    let (&channels, rest) = view.shape().split_last()?;
    view.reshape([rest.iter().fold(1, |all: usize, &len| all.saturating_mul(len)), channels]).ok()
}

pub fn hopper_applies<F: EpilogueFn>(
    operands: &Operands<'_, F::Input, F::Output>,
    [down, across]: [WindowAxis; 2],
    device: &Device,
) -> bool {
    let keeps_size = |axis: WindowAxis| axis.stride == 1 && axis.outputs[0] == axis.len as u32;
    let farthest = (down.before + down.after + 1) as usize
        * (across.len + across.before + across.after) as usize;
    // With fewer channels, most of a step would be padding.
    operands.weights.shape().last() > Some(&8)
        && [down, across].into_iter().all(keeps_size)
        && farthest <= MAX_PIXELS / 2
        && as_matrix(operands.x).and(as_matrix(operands.y.as_view())).is_some()
        && Pipelined::<ShiftedTiles<F, 64>>::policy(HOPPER, device).is_some()
}

pub fn shifted<F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'_>,
    mut problem: Problem<'_, F::Input, F::Output>,
) -> Result<()> {
    let (device, [filters, channels]) =
        (stream.device(), [problem.y.shape()[3], problem.x.shape()[3]]);
    let pixels = problem.y.len() / filters;
    let policies = [64, 128, 256]
        .map(|n| with_op!(ShiftedTiles, n; 64 128 256; |Op| Op::<F>::policy(HOPPER, device)));
    let policy = quickest(&policies, &problem, device).ok_or_else(|| inapplicable(HOPPER))?;
    let x = problem
        .x
        .reshape([pixels, problem.groups, channels / problem.groups])?
        .permute([1, 0, 2])?;
    let (mut room, steps) = (None, Steps::new(&problem, problem.weights.shape(), policy));
    let args = ShiftedTilesArgs {
        x: x.into(),
        weights: by_tap(stream, problem.weights, problem.groups, &mut room)?.into(),
        c: problem.y.reborrow().reshape([pixels, filters])?.into(),
        axes: problem.axes,
        steps,
        partials: None,
        functor: reborrow::<F>(&mut functor),
    };
    with_op!(ShiftedTiles, policy.n; 64 128 256; |Op| Op::<F>::launch_variant(stream, args, HOPPER))
}

pub fn scattered<F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'_>,
    mut problem: Problem<'_, F::Input, F::Output>,
) -> Result<()> {
    let device = stream.device();
    let policies = [64, 128]
        .map(|n| with_op!(ScatteredTiles, n; 64 128; |Op| Op::<F>::policy(PORTABLE, device)));
    let policy = quickest(&policies, &problem, device).ok_or_else(|| inapplicable(PORTABLE))?;
    let ([mut x_room, mut weights_room], mut rooms) = ([None, None], [None, None]);
    let inputs = (problem.x, problem.weights, problem.axes);
    let (x, weights, axes) =
        if problem.groups == 1 { with_wide_pixels(stream, inputs, &mut rooms)? } else { inputs };
    let (steps, groups) = (Steps::new(&problem, weights.shape(), policy), problem.groups);
    let x = x.reshape([&x.shape()[..3], &[groups, weights.shape()[3]]].concat())?;

    // Tiles run on through as many of the pixels' axes as are evenly spaced.
    let &[images, height, width, filters] = problem.y.shape() else {
        unreachable!("a problem has four axes")
    };
    let shapes = [[1, 1, images * height * width, filters], [1, images, height * width, filters]];
    let shape = shapes.into_iter().find(|shape| problem.y.as_view().reshape(shape).is_ok());
    let args = ScatteredTilesArgs {
        x: in_whole_packs(stream, x, &mut x_room)?,
        weights: by_tap(stream, weights, groups, &mut weights_room)?.into(),
        c: problem.y.reborrow().reshape(shape.unwrap_or([images, height, width, filters]))?.into(),
        axes,
        steps,
        partials: None,
        functor: reborrow::<F>(&mut functor),
    };
    with_op!(ScatteredTiles, policy.n; 64 128; |Op| Op::<F>::launch_variant(stream, args, PORTABLE))
}

/// By the rounds of tiles that the device takes, each of which multiplies and loads.
fn quickest<T: Float, O: Float>(
    policies: &[Option<TilePolicy>],
    problem: &Problem<'_, T, O>,
    device: &Device,
) -> Option<TilePolicy> {
    let filters = problem.y.shape()[3];
    policies.iter().flatten().copied().min_by_key(|&TilePolicy { m, n, .. }| {
        let tiles = (problem.y.len() / filters).div_ceil(m)
            * (filters / problem.groups).div_ceil(n)
            * problem.groups;
        tiles.div_ceil(device.info().multiprocessors as usize) * (m * n + 64 * (m + n))
    })
}

/// As `[groups, taps, filters of a group, channels of a group]`, from a copy in `room` if the taps are not evenly spaced.
fn by_tap<'s, T: Element>(
    stream: &Stream,
    weights: View<'s, T>,
    groups: usize,
    room: &'s mut Option<Buffer<T>>,
) -> Result<View<'s, T>> {
    let own = weights.shape();
    let shape = [groups, own[0] / groups, own[1] * own[2], own[3]];
    if let Ok(view) = weights.reshape(shape) {
        return view.permute([0, 2, 1, 3]);
    }
    let copy = room.insert(stream.scratch(weights.len())?);
    Cast::launch(stream, CastArgs::new(weights, copy.view_mut(own)?))?;
    copy.view(shape)?.permute([0, 2, 1, 3])
}

/// How a tile's steps go through the taps. All but the counts are divisors.
#[derive(Clone, Copy, KernelArgs)]
struct Steps {
    count: i32,
    /// The extent's columns.
    cols: u32,
    each_tap: [u32; 3],
    /// The kernel's.
    width: [u32; 3],
    /// Of a group's filters.
    tiles_each: [u32; 3],
}

impl Steps {
    fn new<T: Float, O: Float>(
        problem: &Problem<'_, T, O>,
        weights: &[usize],
        policy: TilePolicy,
    ) -> Self {
        let (each_tap, tiles_each) =
            (weights[3].div_ceil(policy.k), (weights[0] / problem.groups).div_ceil(policy.n));
        Self {
            count: (weights[1] * weights[2] * each_tap) as i32,
            cols: (problem.groups * tiles_each * policy.n) as u32,
            each_tap: crate::divisor(each_tap),
            width: crate::divisor(weights[2]),
            tiles_each: crate::divisor(tiles_each),
        }
    }
}

#[derive(KernelArgs)]
struct ShiftedTilesArgs<'a, A, T: Element, O: Element> {
    x: Tiled<'a, T>,
    weights: Tiled<'a, T>,
    c: TiledMut<'a, O>,
    axes: [WindowAxis; 2],
    steps: Steps,
    /// There is no split.
    partials: Option<SliceMut<'a, u8>>,
    functor: A,
}

#[functor(
    source = "tilekit/conv/hopper.hpp",
    functor = "tilekit::skeletons::conv::ShiftedTiles",
    skeleton = EpilogueFn,
    target = "tilekit::Sm90",
    FILTERS = [64, 128, 256]
)]
struct ShiftedTiles<F, const FILTERS: u32>;

// SAFETY: only this file makes the arguments, from a problem. The kernel uses the layer's copies, and each block
// stores its own tile. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn, const FILTERS: u32> TileFn for ShiftedTiles<F, FILTERS> {
    type Args<'a> = ShiftedTilesArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        let [outer, inner, rows, _] = args.c.dims();
        [outer, inner, rows, args.steps.cols as usize]
    }
}

#[derive(KernelArgs)]
struct ScatteredTilesArgs<'a, A, T: Element, O: Element> {
    x: View<'a, T>,
    weights: Tiled<'a, T>,
    c: TiledMut<'a, O>,
    axes: [WindowAxis; 2],
    steps: Steps,
    /// There is no split.
    partials: Option<SliceMut<'a, u8>>,
    functor: A,
}

#[functor(
    source = "tilekit/conv/portable.hpp",
    functor = "tilekit::skeletons::conv::ScatteredTiles",
    skeleton = EpilogueFn,
    target = "tilekit::Portable",
    FILTERS = [64, 128]
)]
struct ScatteredTiles<F, const FILTERS: u32>;

// SAFETY: likewise, and it copies only the rows that lie in `x`, which are whole packs.
unsafe impl<F: EpilogueFn, const FILTERS: u32> TileFn for ScatteredTiles<F, FILTERS> {
    type Args<'a> = ScatteredTilesArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        let [outer, inner, rows, _] = args.c.dims();
        [outer, inner, rows, args.steps.cols as usize]
    }
}
