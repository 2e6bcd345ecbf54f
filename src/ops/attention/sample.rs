//! Each request's next token, from its logits.

use std::marker::PhantomData;

use crate::Checked;
use crate::ops::checks::check_one_each;
use crate::prelude::*;

/// The kernel's weights have 40 bits, and their sums 64.
const MAX_TOKENS: usize = 1 << 23;

/// Chooses a token for each row of logits in `f32`, `f16` or `bf16`: the greatest, or one at random. Nothing is sorted.
///
/// The tokens rank by their logits, and of equals the lower goes first. A draw keeps the first `top_k`, of those the
/// fewest that have `top_p` of their probability, and of those the ones that `min_p` allows. It never gives a token
/// of probability 0, and a NaN counts as `-inf`.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (logits, mut tokens) = ([1.0f32, 3.0, 3.0, 2.0], [0u32]);
/// Sample::run(SampleArgs::new(logits.view([1, 4])?, &mut tokens))?;
/// assert_eq!(tokens, [1]);
/// Sample::run(SampleArgs::new(logits.view([1, 4])?, &mut tokens).uniforms(&[0.9]).top_k(&[2]))?;
/// assert_eq!(tokens, [2]);
/// # Ok::<(), Error>(())
/// ```
pub struct Sample<T>(PhantomData<fn() -> T>);

/// The arguments of [`Sample`]. Each setting is on the device, with an element for each row or one for all.
#[derive(Debug, OpArgs)]
pub struct SampleArgs<'a, T: Float>(DrawTokensArgs<'a, T>);

impl<'a, T: Float> SampleArgs<'a, T> {
    /// `logits` is `[rows, vocabulary]`, at any strides. With no more options, each row gets its first token.
    pub fn new(logits: impl Into<View<'a, T>>, tokens: impl Into<SliceMut<'a, u32>>) -> Self {
        Self(DrawTokensArgs {
            seeds: None,
            uniforms: None,
            temperature: None,
            top_k: None,
            top_p: None,
            min_p: None,
            tokens: tokens.into(),
            logits: logits.into(),
        })
    }

    /// Draws at random, by the Philox sequence of each row's seed and offset, such as its position. So a request's
    /// numbers do not depend on its place in the batch.
    pub fn seeds(
        self,
        seeds: impl Into<Slice<'a, u64>>,
        offsets: impl Into<Slice<'a, u32>>,
    ) -> Self {
        Self(DrawTokensArgs {
            seeds: Some((seeds.into(), offsets.into())),
            uniforms: None,
            ..self.0
        })
    }

    /// Draws by a number in [0, 1) for each row: the first token at which the probabilities so far pass it.
    pub fn uniforms(self, numbers: impl Into<Slice<'a, f32>>) -> Self {
        Self(DrawTokensArgs { seeds: None, uniforms: Some(numbers.into()), ..self.0 })
    }

    /// Divides the logits. The default is 1, and a row whose own is not above 0 gets its first token.
    pub fn temperature(self, each: impl Into<Slice<'a, f32>>) -> Self {
        Self(DrawTokensArgs { temperature: Some(each.into()), ..self.0 })
    }

    /// Keeps exactly so many tokens; 0 keeps all.
    pub fn top_k(self, each: impl Into<Slice<'a, u32>>) -> Self {
        Self(DrawTokensArgs { top_k: Some(each.into()), ..self.0 })
    }

    /// Keeps the fewest tokens that have this share of the probability, and at least one.
    pub fn top_p(self, each: impl Into<Slice<'a, f32>>) -> Self {
        Self(DrawTokensArgs { top_p: Some(each.into()), ..self.0 })
    }

    /// Keeps the tokens that have at least this share of the first one's probability.
    pub fn min_p(self, each: impl Into<Slice<'a, f32>>) -> Self {
        Self(DrawTokensArgs { min_p: Some(each.into()), ..self.0 })
    }
}

impl<T: Float> Launch for Sample<T> {
    type Arguments<'a> = SampleArgs<'a, T>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        DrawTokens::<T>::validate(&args.0)
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        DrawTokens::<T>::launch(stream, checked.into_parts().0.0)
    }
}

#[derive(Debug, KernelArgs)]
struct DrawTokensArgs<'a, T: Element> {
    seeds: Option<(Slice<'a, u64>, Slice<'a, u32>)>,
    uniforms: Option<Slice<'a, f32>>,
    temperature: Option<Slice<'a, f32>>,
    top_k: Option<Slice<'a, u32>>,
    top_p: Option<Slice<'a, f32>>,
    min_p: Option<Slice<'a, f32>>,
    tokens: SliceMut<'a, u32>,
    logits: View<'a, T>,
}

#[kernel(source = "device/ops/attention/sample.hpp", T = [f32, f16, bf16], max_threads = 1024)]
struct DrawTokens<T>;

// SAFETY: `validate` checks the lengths. A block has a row, and is a power of two of whole waves. No logit or setting
// is used as an index.
unsafe impl<T: Element> TiledKernel for DrawTokens<T> {
    type Args<'a> = DrawTokensArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let shape = args.logits.shape();
        let &[rows, 1..=MAX_TOKENS] = shape else {
            let problem =
                format!("is {shape:?}; it must be [rows, vocabulary], with 1 to 2²³ tokens");
            return Err(Error::invalid_argument("logits", problem));
        };
        check_one_each("tokens", Some(args.tokens.len()), rows, "rows")?;
        check_one_each("seeds", args.seeds.map(|(seeds, _)| seeds.len()), rows, "rows")?;
        check_one_each("offsets", args.seeds.map(|(_, offsets)| offsets.len()), rows, "rows")?;
        check_one_each("uniforms", args.uniforms.map(|it| it.len()), rows, "rows")?;
        let settings = [
            ("temperature", args.temperature.map(|it| it.len())),
            ("top_k", args.top_k.map(|it| it.len())),
            ("top_p", args.top_p.map(|it| it.len())),
            ("min_p", args.min_p.map(|it| it.len())),
        ];
        settings.into_iter().try_for_each(|(name, len)| {
            if len.is_some() && args.seeds.is_none() && args.uniforms.is_none() {
                return Err(Error::invalid_argument(
                    name,
                    "is for a draw, which needs `seeds` or `uniforms`",
                ));
            }
            check_one_each(name, len.filter(|&len| len != 1), rows, "rows, or one for all")
        })
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        let threads = if device.is_plain_cpu() { 0 } else { args.logits.shape()[1] / 32 };
        Dim3::x(threads.next_power_of_two().clamp(64, 1024) as u32)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.tokens.len())
    }
}
