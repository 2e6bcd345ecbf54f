//! Each token's choice of experts.

use std::marker::PhantomData;

use crate::Checked;
use crate::ops::checks::{check_one_each, check_same_shape};
use crate::prelude::*;

/// Each token's best experts and their weights, from scores of `f32`, `f16` or `bf16`.
///
/// The ids are distinct and valid whatever the scores are: the best comes first, a NaN is the greatest, and of
/// equals the lower id wins.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (scores, mut ids, mut weights) = ([1.0f32, 3.0, 3.0, 3.0], [0; 2], [0.0; 2]);
/// let args = RouteArgs::new(scores.view([1, 4])?, ids.view_mut([1, 2])?, weights.view_mut([1, 2])?);
/// Route::run(args.renormalize())?;
/// assert_eq!((ids, weights), ([1, 2], [0.5, 0.5]));
/// # Ok::<(), Error>(())
/// ```
pub struct Route<T>(PhantomData<fn() -> T>);

/// The arguments of [`Route`].
#[derive(Debug, OpArgs)]
pub struct RouteArgs<'a, T: Float>(RouteTokensArgs<'a, T>);

impl<'a, T: Float> RouteArgs<'a, T> {
    /// `scores` is `[tokens, experts]`, and `ids` and `weights` are `[tokens, top]`. A weight is the softmax of
    /// the token's scores, at that expert.
    pub fn new(
        scores: impl Into<View<'a, T>>,
        ids: impl Into<ViewMut<'a, i32>>,
        weights: impl Into<ViewMut<'a, f32>>,
    ) -> Self {
        let (scores, ids, weights) = (scores.into(), ids.into(), weights.into());
        Self(RouteTokensArgs {
            sigmoid: false,
            renormalizes: false,
            bias: None,
            scores,
            ids,
            weights,
        })
    }

    /// A weight is the sigmoid of its score.
    pub fn sigmoid(self) -> Self {
        Self(RouteTokensArgs { sigmoid: true, ..self.0 })
    }

    /// Divides each token's weights by their sum, unless that is 0.
    pub fn renormalize(self) -> Self {
        Self(RouteTokensArgs { renormalizes: true, ..self.0 })
    }

    /// Chooses by each expert's weight plus its element of this, which changes no weight.
    pub fn bias(self, bias: impl Into<Slice<'a, f32>>) -> Self {
        Self(RouteTokensArgs { bias: Some(bias.into()), ..self.0 })
    }
}

impl<T: Float> Launch for Route<T> {
    type Arguments<'a> = RouteArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        RouteTokens::<T>::validate(&args.0)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        RouteTokens::<T>::launch(stream, checked.into_parts().0.0)
    }
}

#[derive(Debug, KernelArgs)]
struct RouteTokensArgs<'a, T: Element> {
    sigmoid: bool,
    renormalizes: bool,
    bias: Option<Slice<'a, f32>>,
    scores: View<'a, T>,
    ids: ViewMut<'a, i32>,
    weights: ViewMut<'a, f32>,
}

#[kernel(source = "device/ops/moe/route.hpp", T = [f32, f16, bf16], max_threads = 256)]
struct RouteTokens<T>;

// SAFETY: `validate` checks the shapes. A wave has a token, and each choice has one lane. With no more choices
// than experts, each is a valid expert.
unsafe impl<T: Element> TiledKernel for RouteTokens<T> {
    type Args<'a> = RouteTokensArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let (scores, ids) = (args.scores.shape(), args.ids.shape());
        let &[tokens, experts @ ..=super::sort::MAX_EXPERTS] = scores else {
            let most = super::sort::MAX_EXPERTS;
            let problem =
                format!("is {scores:?}; it must be [tokens, experts], with up to {most} experts");
            return Err(Error::invalid_argument("scores", problem));
        };
        if !matches!(*ids, [rows, top] if rows == tokens && top <= experts) {
            let problem = format!(
                "is {ids:?} and `scores` is {scores:?}; it must be [{tokens}, top], with a top of up to {experts}"
            );
            return Err(Error::invalid_argument("ids", problem));
        }
        check_same_shape(("weights", args.weights.shape()), ("ids", ids))?;
        check_one_each("bias", args.bias.as_ref().map(Slice::len), experts, "experts")
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(128)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        let tokens = if args.ids.is_empty() { 0 } else { args.scores.shape()[0] };
        block.grid_covering(tokens * device.wave_size as usize)
    }
}
