//! The op, and its choice of a kernel.

use std::marker::PhantomData;

use super::args::AttentionArgs;
use super::outline::Outline;
use super::{hopper, portable};
use crate::kernel::{Checked, enqueue_through_launch};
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
const HOPPER: Variant = Variant::specialized("hopper");
const PORTABLE_SPLIT: Variant = Variant::portable("portable-split");
const PORTABLE: Variant = Variant::portable("portable");

enum Route {
    Hopper(hopper::Tiling),
    Portable { parts: usize },
}

fn route<T: Float>(variant: Variant, outline: &Outline, device: &Device) -> Option<Route> {
    match variant {
        HOPPER_SPLIT => {
            hopper::tiling::<T>(outline, device, true).filter(|it| it.parts > 1).map(Route::Hopper)
        }
        HOPPER => hopper::tiling::<T>(outline, device, false).map(Route::Hopper),
        PORTABLE_SPLIT => {
            let parts = portable::parts(outline, device.info());
            (parts > 1).then_some(Route::Portable { parts })
        }
        PORTABLE => Some(Route::Portable { parts: 1 }),
        _ if variant.is_configured() => {
            routes::<T>(outline, device).find(|route| route.name(device.info()) == variant)
        }
        _ => None,
    }
}

/// All that the kernels' rules choose among.
fn routes<T: Float>(outline: &Outline, device: &Device) -> impl Iterator<Item = Route> {
    let most = portable::parts(outline, device.info());
    let parts = [1].into_iter().chain([most, most / 2].into_iter().filter(|&parts| parts > 1));
    let hopper = hopper::tilings::<T>(outline, device, true).map(Route::Hopper);
    hopper.chain(parts.map(|parts| Route::Portable { parts }))
}

impl Route {
    fn name(&self, device: &DeviceInfo) -> Variant {
        match *self {
            Self::Hopper(it) => HOPPER.configured(
                &["m", "n", "stages", "split"],
                [it.rows(), it.keys(), it.stages(device), it.parts].map(|it| it as u32),
            ),
            Self::Portable { parts } => PORTABLE.configured(
                &["m", "n", "split"],
                [portable::SIDE, portable::SIDE, parts].map(|it| it as u32),
            ),
        }
    }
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

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        let outline = args.check().map(|()| Outline::of(args));
        let routes = outline.iter().flat_map(|outline| routes::<T>(outline, device));
        routes.map(|route| route.name(device.info())).collect()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, Checked { args, variant }: Checked<'_, Self>) -> Result<()> {
        let outline = Outline::of(&args);
        match route::<T>(variant, &outline, stream.device()) {
            None => Err(inapplicable(variant)),
            Some(_) if outline.all_heads == 0 || outline.rows == 0 => Ok(()),
            Some(Route::Hopper(tiling)) => hopper::enqueue(stream, args, &outline, tiling),
            Some(Route::Portable { parts }) => portable::enqueue(stream, args, &outline, parts),
        }
    }
}
