//! The backward pass of attention.

use std::marker::PhantomData;

use super::attention_kernels::{
    GradientArgs, GradientSide, Gradients, MAX_WIDTH, QueryTerms, QueryTermsArgs, TERMS_MARGIN,
};
use crate::Checked;
use crate::ops::attention::args::Inputs;
use crate::ops::attention::check::MAX_LEN;
use crate::ops::checks::{check_same_shape, nearest};
use crate::ops::{Causal, Reduction, Scan, ScanArgs};
use crate::prelude::*;

/// The gradients of [`Attention`](crate::ops::Attention), from its output and its log-sum-exp, with no matrix of scores in memory.
///
/// It is built for `f16`, `bf16` and `f32`, and heads of up to 128. Give it the options of the forward pass.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (shape, zeros, v, d_out) = ([1, 1, 2, 1], [0.0f32; 2], [1.0, 3.0], [2.0, 4.0]);
/// let (zeros, v, d_out) = (zeros.view(shape)?, v.view(shape)?, d_out.view(shape)?);
/// let (mut out, mut logs, mut gradients) = ([0.0; 2], [0.0; 2], [[0.0; 2]; 3]);
/// let args = AttentionArgs::new(zeros, zeros, v, out.view_mut(shape)?);
/// Attention::run(args.causal(Causal::TopLeft).log_sum_exp(logs.view_mut([1, 1, 2])?))?;
///
/// let [dq, dk, dv] = gradients.each_mut().map(|it| it.view_mut(shape).unwrap());
/// let (out, logs) = (out.view(shape)?, logs.view([1, 1, 2])?);
/// let args = AttentionBackwardArgs::new([zeros, zeros, v], out, logs, d_out, [dq, dk, dv]);
/// AttentionBackward::run(args.causal(Causal::TopLeft))?;
/// assert_eq!(gradients[2].map(f32::round), [4.0, 2.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct AttentionBackward<T>(PhantomData<fn() -> T>);

/// The arguments of [`AttentionBackward`]. Each option is that of [`AttentionArgs`](crate::ops::AttentionArgs).
#[derive(Debug, OpArgs)]
pub struct AttentionBackwardArgs<'a, T: Float> {
    q: View<'a, T>,
    k: View<'a, T>,
    v: View<'a, T>,
    out: View<'a, T>,
    log_sum_exp: View<'a, f32>,
    d_out: View<'a, T>,
    dq: ViewMut<'a, T>,
    dk: ViewMut<'a, T>,
    dv: ViewMut<'a, T>,
    scale: f64,
    causal: Option<Causal>,
    window: Option<usize>,
    soft_cap: Option<f64>,
    key_lens: Option<Slice<'a, u32>>,
    query_offsets: Option<Slice<'a, u32>>,
    key_offsets: Option<Slice<'a, u32>>,
}

impl<'a, T: Float> AttentionBackwardArgs<'a, T> {
    /// The inputs and both outputs of the forward pass, the gradient of `out`, and room for those of the inputs.
    /// Each has the shape of what it belongs to, at any strides.
    pub fn new(
        [q, k, v]: [View<'a, T>; 3],
        out: impl Into<View<'a, T>>,
        log_sum_exp: impl Into<View<'a, f32>>,
        d_out: impl Into<View<'a, T>>,
        [dq, dk, dv]: [ViewMut<'a, T>; 3],
    ) -> Self {
        let width = q.shape().last().map_or(1, |&width| width.max(1));
        Self {
            q,
            k,
            v,
            out: out.into(),
            log_sum_exp: log_sum_exp.into(),
            d_out: d_out.into(),
            dq,
            dk,
            dv,
            scale: (width as f64).sqrt().recip(),
            causal: None,
            window: None,
            soft_cap: None,
            key_lens: None,
            query_offsets: None,
            key_offsets: None,
        }
    }

    /// See [`AttentionArgs::scale`](crate::ops::AttentionArgs::scale).
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// See [`AttentionArgs::causal`](crate::ops::AttentionArgs::causal).
    pub fn causal(self, causal: Causal) -> Self {
        Self { causal: Some(causal), ..self }
    }

    /// See [`AttentionArgs::window`](crate::ops::AttentionArgs::window).
    pub fn window(self, keys: usize) -> Self {
        Self { window: Some(keys), ..self }
    }

    /// See [`AttentionArgs::soft_cap`](crate::ops::AttentionArgs::soft_cap).
    pub fn soft_cap(self, cap: f64) -> Self {
        Self { soft_cap: Some(cap), ..self }
    }

    /// See [`AttentionArgs::key_lens`](crate::ops::AttentionArgs::key_lens). The keys that it masks get zeros.
    pub fn key_lens(self, lens: impl Into<Slice<'a, u32>>) -> Self {
        Self { key_lens: Some(lens.into()), ..self }
    }

    /// See [`AttentionArgs::query_offsets`](crate::ops::AttentionArgs::query_offsets). Rows of no entry get zeros.
    pub fn query_offsets(self, offsets: impl Into<Slice<'a, u32>>) -> Self {
        Self { query_offsets: Some(offsets.into()), ..self }
    }

    /// The same for `k` and `v`. No key may have two entries, so one whose keys start before an earlier
    /// offset gets a `dq` of NaN.
    pub fn key_offsets(self, offsets: impl Into<Slice<'a, u32>>) -> Self {
        Self { key_offsets: Some(offsets.into()), ..self }
    }

    fn check(&self) -> Result<()> {
        let [q, k, v, out] = [&self.q, &self.k, &self.v, &self.out].map(View::shape);
        if let Some((name, shape)) =
            [("q", q), ("v", v)].into_iter().find(|it| it.1.last() > Some(&MAX_WIDTH))
        {
            let problem = format!("is {shape:?}; a head has at most {MAX_WIDTH} elements");
            return Err(Error::invalid_argument(name, problem));
        }
        let inputs = Inputs {
            scale: nearest(self.scale),
            causal: self.causal,
            window: self.window,
            soft_cap: self.soft_cap.map(nearest),
            key_lens: self.key_lens,
            query_offsets: self.query_offsets,
            key_offsets: self.key_offsets,
            ..Inputs::new(self.q, self.k, self.v)
        };
        inputs.check(out, Some(self.log_sum_exp.shape()))?;
        check_same_shape(("d_out", self.d_out.shape()), ("out", out))?;
        check_same_shape(("dq", self.dq.shape()), ("q", q))?;
        check_same_shape(("dk", self.dk.shape()), ("k", k))?;
        check_same_shape(("dv", self.dv.shape()), ("v", v))?;
        // A tile of keys counts its steps in 31 bits.
        if (q[1] / k[1].max(1)).saturating_mul(q[2]) >= 1 << 31 {
            let problem = format!("is {q:?} and `k` is {k:?}; a key must have under 2³¹ queries");
            return Err(Error::invalid_argument("q", problem));
        }
        Ok(())
    }

    fn width(&self) -> usize {
        [&self.q, &self.v]
            .map(|it| it.shape().last().copied().unwrap_or(0))
            .into_iter()
            .fold(0, usize::max)
    }
}

impl<T: Float> Launch for AttentionBackward<T> {
    type Arguments<'a> = AttentionBackwardArgs<'a, T>;

    const VARIANTS: &'static [Variant] = Gradients::VARIANTS;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        args.check()
    }

    fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
        Gradients { width: args.width(), variant, of_keys: true }.tile_rows::<T>(device).is_some()
    }

    /// Hopper's tiles of 128 rows would be mostly padding.
    fn prefers(args: &Self::Arguments<'_>, _device: &Device) -> Option<Variant> {
        let are_short = [&args.q, &args.k].iter().all(|it| it.shape().get(2) <= Some(&64));
        are_short.then_some(Variant::portable("portable"))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (args, variant) = checked.into_parts();
        let (width, [q_shape, k_shape]) = (args.width(), [args.q.shape(), args.k.shape()]);
        let mut terms = stream.scratch(TERMS_MARGIN + args.log_sum_exp.len())?;
        let AttentionBackwardArgs { out, d_out, log_sum_exp, .. } = args;
        QueryTerms::launch(
            stream,
            QueryTermsArgs { terms: terms.as_slice_mut(), out, d_out, log_sum_exp },
        )?;

        let rising = |offsets: Slice<'_, u32>| {
            let mut rising = stream.scratch(offsets.len())?;
            Scan::launch(stream, ScanArgs::new(offsets, &mut rising).reduction(Reduction::Max))?;
            Ok::<_, Error>(rising)
        };
        let [query_offsets, key_offsets] = [
            args.query_offsets.map(rising).transpose()?,
            args.key_offsets.map(rising).transpose()?,
        ];
        let queries = GradientSide {
            len: q_shape[2] as u32,
            offsets: query_offsets.as_ref().map(Buffer::as_slice),
            lens: None,
        };
        let keys = GradientSide {
            len: k_shape[2] as u32,
            offsets: key_offsets.as_ref().map(Buffer::as_slice),
            lens: args.key_lens,
        };
        let behind = args.window.map_or(MAX_LEN, |keys| (keys - 1).min(MAX_LEN)) as i32;
        let ahead = if args.causal.is_some() { 0 } else { behind };
        let (of_queries, of_keys) = ([args.q.into(), d_out.into()], [args.k.into(), args.v.into()]);
        let for_queries = GradientArgs {
            held: of_queries,
            passing: of_keys,
            gradients: [Some(args.dq.into()), None],
            terms: terms.as_slice(),
            own: queries,
            other: keys,
            key_offsets: args.key_offsets,
            entries: args.query_offsets.map_or(q_shape[0], |it| it.len() - 1) as u32,
            heads: q_shape[1] as u32,
            group: crate::divisor(q_shape[1] / k_shape[1].max(1)),
            tile_rows: 0,
            behind,
            ahead,
            ends_align: args.causal == Some(Causal::BottomRight),
            scale: nearest(args.scale),
            scale_over_cap: args.soft_cap.map_or(0.0, |cap| nearest(args.scale / cap)),
            exponent_unit: nearest(args.soft_cap.unwrap_or(args.scale) * std::f64::consts::LOG2_E),
            is_capped: args.soft_cap.is_some(),
        };
        let for_keys = GradientArgs {
            held: of_keys,
            passing: of_queries,
            gradients: [Some(args.dk.into()), Some(args.dv.into())],
            own: keys,
            // With no heads of queries, the keys meet none.
            other: if q_shape[1] == 0 { GradientSide::NONE } else { queries },
            behind: ahead,
            ahead: behind,
            ..for_queries
        };
        Gradients { width, variant, of_keys: true }.launch(stream, for_keys)?;
        Gradients { width, variant, of_keys: false }.launch(stream, for_queries)
    }
}
