//! The built-in op.

use std::marker::PhantomData;

use super::args::AttentionArgs;
use super::family::{BuiltIn, Family};
use super::launch;
use super::outline::Outline;
use super::route::{Router, VARIANTS};
use super::widths::narrowest;
use crate::Checked;
use crate::ops::checks::inapplicable;
use crate::prelude::*;

/// `out = softmax(scale · q · kᵀ + bias) · v` for each head, with no matrix of scores in memory.
///
/// It is built for `f16`, `bf16` and `f32`. Scores and sums are `f32`; with 16-bit inputs, the
/// weights may be rounded to that type before they meet `v`. Nothing that a masked key holds reaches the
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

/// The arguments have been checked.
fn router<'d, T: Float>(args: &AttentionArgs<'_, T>, device: &'d Device) -> Router<'d, BuiltIn<T>> {
    let width = narrowest::<T>(args.inputs.cache_shapes().map(|shape| shape[3]));
    Router { family: BuiltIn(width, PhantomData), outline: Outline::of(args, width, true), device }
}

impl<T: Float> Launch for Attention<T> {
    type Arguments<'a> = AttentionArgs<'a, T>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check()
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.check().is_ok() && router(args, device).route(variant).is_some()
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        args.check().ok().and_then(|()| router(args, device).preferred())
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        let router = args.check().map(|()| router(args, device));
        router.iter().flat_map(Router::all).map(|(_, name)| name).collect()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        enqueue(stream, &router(&args, stream.device()), (), args, variant)
    }
}

pub(super) fn enqueue<K: Family>(
    stream: &Stream,
    router: &Router<'_, K>,
    options: K::Options<'_>,
    args: AttentionArgs<'_, K::Element>,
    variant: Variant,
) -> Result<()> {
    let outline = &router.outline;
    match router.route(variant) {
        None => Err(inapplicable(variant)),
        Some(_) if outline.all_heads == 0 || outline.rows == 0 => Ok(()),
        Some(route) => launch::enqueue(stream, (router.family, options), args, outline, route),
    }
}
