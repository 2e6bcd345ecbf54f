//! The skeleton for attention with a functor of any crate.

use std::fmt;
use std::marker::PhantomData;

use super::args::AttentionArgs;
use super::family::Around;
use super::op::enqueue;
use super::outline::Outline;
use super::route::{Router, VARIANTS};
use super::staged::StagedDecode;
use super::tiles::{PORTABLE, ServingTiles};
use super::widths::{LATENT_WIDTH, capacity};
use crate::prelude::*;
use crate::{Checked, Functor, Pipelined};

/// A C++ change of attention's scores, or a mask, which [`FusedAttention`] applies inside its kernels.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ struct derives from
/// `tilekit::ScoreFunctor<Width>`, has the [`Args`](Self::Args) as its one field unless they are `()`, and replaces
/// any of `score`, `keeps` and `seen`. `docs/attention.md` describes them, and `examples/custom_op` has two.
///
/// # Safety
/// For all arguments that [`validate`](Self::validate) accepts, all queries and keys within that shape and all
/// scores, the methods have no effect, stay within the arguments, and use no barrier, shuffle or shared memory.
pub unsafe trait ScoreFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of `q` and `out`.
    type Element: Float;

    /// Refuses arguments that the functor is not right for. The shape has the entries, the heads of `q`, and the
    /// most queries and keys that an entry may have.
    fn validate(args: &Self::Args<'_>, shape: [usize; 4]) -> Result<()>;
}

/// [`Attention`](super::Attention) with the scores and the mask of `F`, and any of its options.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// fn causal<'a, F: ScoreFn>(
///     options: F::Args<'a>,
///     [q, k, v]: [View<'a, F::Element>; 3],
///     out: ViewMut<'a, F::Element>,
/// ) -> Result<()> {
///     let args = AttentionArgs::new(q, k, v, out).causal(Causal::TopLeft);
///     FusedAttention::<F>::run(FusedAttentionArgs::new(options, args))
/// }
/// ```
pub struct FusedAttention<F>(PhantomData<fn() -> F>);

/// The arguments of [`FusedAttention`].
#[derive(OpArgs)]
pub struct FusedAttentionArgs<'a, F: ScoreFn> {
    functor: F::Args<'a>,
    attention: AttentionArgs<'a, F::Element>,
}

impl<'a, F: ScoreFn> FusedAttentionArgs<'a, F> {
    /// The heads must fit the functor's width.
    pub fn new(functor: F::Args<'a>, attention: AttentionArgs<'a, F::Element>) -> Self {
        Self { functor, attention }
    }

    /// The arguments have been checked. With no code for the device any width will do, as the launch says so.
    fn router<'d>(&self, device: &'d Device) -> Router<'d, Around<F>> {
        let tiles = Pipelined::<ServingTiles<F>>::policy(PORTABLE, device);
        let policy = tiles.or_else(|| Pipelined::<StagedDecode<F>>::policy(PORTABLE, device));
        let outline = Outline::of(&self.attention, policy.map_or(0, |it| it.n), false);
        Router { family: Around::ALL, outline, device }
    }
}

impl<F: ScoreFn> fmt::Debug for FusedAttentionArgs<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FusedAttentionArgs")
            .field("attention", &self.attention)
            .finish_non_exhaustive()
    }
}

impl<F: ScoreFn> Launch for FusedAttention<F> {
    type Arguments<'a> = FusedAttentionArgs<'a, F>;

    const VARIANTS: &'static [Variant] = VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.attention.check()?;
        F::validate(&args.functor, args.attention.inputs.scores_shape())
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        args.attention.check().is_ok() && args.router(device).route(variant).is_some()
    }

    fn prefers(args: &Self::Arguments<'_>, device: &Device) -> Option<Variant> {
        args.attention.check().ok().and_then(|()| args.router(device).preferred())
    }

    fn configure(args: &Self::Arguments<'_>, device: &Device) -> Vec<Variant> {
        let router = args.attention.check().map(|()| args.router(device));
        router.iter().flat_map(Router::all).map(|(_, name)| name).collect()
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let router = args.router(stream.device());
        let Outline { width, widths, .. } = router.outline;
        let [keys, values] = capacity(width);
        let is_latent = width != LATENT_WIDTH || args.attention.inputs.is_latent();
        if width > 0 && (widths[0] > keys || widths[1] > values || !is_latent) {
            let latent = if width == LATENT_WIDTH { " that are its first columns" } else { "" };
            let problem = format!(
                "and `v` have heads of {widths:?}; {} is built for up to {keys}, and values of {values}{latent}",
                F::name()
            );
            return Err(Error::invalid_argument("k", problem));
        }
        enqueue(stream, &router, args.functor, args.attention, variant)
    }
}
