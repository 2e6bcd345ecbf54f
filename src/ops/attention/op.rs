//! The op, and its choice of a kernel.

use std::marker::PhantomData;

use super::args::AttentionArgs;
use super::decode::Plan;
use super::launch::{self, Route};
use super::outline::Outline;
use super::tiles::{HOPPER, PORTABLE};
use super::tiling::Tiling;
use crate::Checked;
use crate::ops::checks::inapplicable;
use crate::prelude::*;

/// `out = softmax(scale · q · kᵀ + bias) · v` for each head, with no matrix of scores in memory.
///
/// It is built for `f16`, `bf16` and `f32`. Scores and sums are `f32`; with 16-bit inputs, the
/// weights are rounded to that type before they meet `v`. Nothing that a masked key holds reaches the
/// output, and a query that sees no key gives zeros.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (zeros, v, mut out) = ([0.0f32; 3], [1.0, 3.0, 8.0], [0.0f32; 3]);
/// let (same, shape) = (zeros.view([1, 1, 3, 1])?, [1, 1, 3, 1]);
/// let args = AttentionArgs::new(same, same, v.view(shape)?, out.view_mut(shape)?);
/// Attention::run(args.causal(Causal::TopLeft))?;
/// assert_eq!(out, [1.0, 2.0, 4.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Attention<T>(PhantomData<fn() -> T>);

/// Few queries and many keys, as in decoding.
const HOPPER_SPLIT: Variant = Variant::specialized("hopper-split");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");

fn route<T: Float>(variant: Variant, outline: &Outline, device: &Device) -> Option<Route> {
    let is_split = |it: &Tiling| it.splits > 1;
    let decoding = |is_split| Plan::best::<T>(outline, device, Some(is_split)).map(Route::Decode);
    match variant {
        HOPPER_SPLIT => {
            Tiling::hopper::<T>(outline, device, true).filter(is_split).map(Route::Tiles)
        }
        HOPPER => Tiling::hopper::<T>(outline, device, false).map(Route::Tiles),
        PORTABLE_SPLIT if decoding(false).is_some() => decoding(true),
        PORTABLE_SPLIT => {
            Some(Tiling::portable_split::<T>(outline, device)).filter(is_split).map(Route::Tiles)
        }
        PORTABLE => {
            decoding(false).or_else(|| Some(Route::Tiles(Tiling::portable::<T>(outline, device))))
        }
        _ => routes::<T>(outline, device).find(|it| it.1 == variant).map(|it| it.0),
    }
}

/// All that the rules choose among, with their names.
fn routes<T: Float>(outline: &Outline, device: &Device) -> impl Iterator<Item = (Route, Variant)> {
    let tiles = Tiling::all::<T>(outline, device).map(|(it, name)| (Route::Tiles(it), name));
    tiles.chain(Plan::all::<T>(outline, device).map(|it| (Route::Decode(it), it.name())))
}

impl<T: Float> Launch for Attention<T> {
    type Arguments<'a> = AttentionArgs<'a, T>;

    const VARIANTS: &'static [Variant] = &[HOPPER_SPLIT, HOPPER, PORTABLE_SPLIT, PORTABLE];

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        if size_of::<T>() > 4 {
            return Err(Error::invalid_argument("q", "is of f64; it must be f16, bf16 or f32"));
        }
        args.check()
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.check().is_ok() && route::<T>(variant, &Outline::of(args), device).is_some()
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        let outline = args.check().map(|()| Outline::of(args)).ok()?;
        match Plan::best::<T>(&outline, device, None) {
            Some(plan) => Some(if plan.splits > 1 { PORTABLE_SPLIT } else { PORTABLE }),
            None => Tiling::is_tiny::<T>(&outline, device).then_some(PORTABLE),
        }
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        let outline = args.check().map(|()| Outline::of(args));
        let all = outline.iter().flat_map(|outline| routes::<T>(outline, device));
        all.map(|(_, name)| name).collect()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let outline = Outline::of(&args);
        match route::<T>(variant, &outline, stream.device()) {
            None => Err(inapplicable(variant)),
            Some(_) if outline.all_heads == 0 || outline.rows == 0 => Ok(()),
            Some(route) => launch::enqueue(stream, args, &outline, route),
        }
    }
}
