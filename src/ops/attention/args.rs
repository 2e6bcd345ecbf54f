//! What a caller gives to attention.

use crate::ops::checks::nearest;
use crate::prelude::*;

/// Where the diagonal of a causal mask lies. The two agree if there are as many queries as keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, OpArgs)]
#[non_exhaustive]
pub enum Causal {
    /// The first query sees the first key alone, as with PyTorch's `is_causal`.
    TopLeft,
    /// The last query sees all of its entry's keys, as when a cache holds the earlier ones.
    BottomRight,
}

/// The arguments of [`Attention`](super::Attention).
#[derive(Debug, OpArgs)]
pub struct AttentionArgs<'a, T: Float> {
    pub(super) inputs: Inputs<'a, T>,
    pub(super) out: ViewMut<'a, T>,
    pub(super) log_sum_exp: Option<ViewMut<'a, f32>>,
}

#[derive(Debug, Clone, Copy, OpArgs)]
pub struct Inputs<'a, T: Float> {
    pub q: View<'a, T>,
    /// With `codes`, these two are `q` again, and are not read.
    pub k: View<'a, T>,
    pub v: View<'a, T>,
    pub codes: Option<[View<'a, e4m3>; 2]>,
    pub code_scales: [f32; 2],
    pub scale: f32,
    pub causal: Option<Causal>,
    pub window: Option<usize>,
    pub soft_cap: Option<f32>,
    pub key_lens: Option<Slice<'a, u32>>,
    pub query_offsets: Option<Slice<'a, u32>>,
    pub key_offsets: Option<Slice<'a, u32>>,
    pub pages: Option<View<'a, u32>>,
    pub sinks: Option<Slice<'a, f32>>,
    pub bias: Option<View<'a, T>>,
}

impl<'a, T: Float> AttentionArgs<'a, T> {
    /// Each view is `[batch, heads, sequence, head size]`, at any strides.
    ///
    /// `k` and `v` may have fewer heads, each of which then serves a run of those of `q`. `out` is
    /// like `q`, with the head size of `v`. A head has at most 256 elements. For MLA in 16 bits, that of
    /// `k` may have 576 if `v` is up to 512 of its first columns.
    pub fn new(
        q: impl Into<View<'a, T>>,
        k: impl Into<View<'a, T>>,
        v: impl Into<View<'a, T>>,
        out: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let inputs = Inputs::new(q.into(), k.into(), v.into());
        Self { inputs, out: out.into(), log_sum_exp: None }
    }

    /// The same with keys and values in fp8, each of which stands for its product with its one of `scales`.
    pub fn fp8(
        q: impl Into<View<'a, T>>,
        k: impl Into<View<'a, e4m3>>,
        v: impl Into<View<'a, e4m3>>,
        scales: [f32; 2],
        out: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        let q = q.into();
        let mut args = Self::new(q, q, q, out);
        (args.inputs.codes, args.inputs.code_scales) = (Some([k.into(), v.into()]), scales);
        args
    }

    /// Multiplies each product of a query and a key. The default is `1 / √(head size)`.
    pub fn scale(mut self, scale: f64) -> Self {
        self.inputs.scale = nearest(scale);
        self
    }

    /// Masks the keys that come after a query.
    pub fn causal(mut self, causal: Causal) -> Self {
        self.inputs.causal = Some(causal);
        self
    }

    /// A sliding window: masks the keys that lie `keys` or more from the query's own, so a causal query sees
    /// so many.
    pub fn window(mut self, keys: usize) -> Self {
        self.inputs.window = Some(keys);
        self
    }

    /// Takes each scaled product `x` to `cap · tanh(x / cap)`.
    pub fn soft_cap(mut self, cap: f64) -> Self {
        self.inputs.soft_cap = Some(nearest(cap));
        self
    }

    /// Gives each head of `q` one more score, which joins the softmax's sum and has no value.
    pub fn sinks(mut self, scores: impl Into<Slice<'a, f32>>) -> Self {
        self.inputs.sinks = Some(scores.into());
        self
    }

    /// In entry `i` of the batch, masks the keys from `lens[i]` on, and never uses them. A length
    /// past the last key masks none.
    pub fn key_lens(mut self, lens: impl Into<Slice<'a, u32>>) -> Self {
        self.inputs.key_lens = Some(lens.into());
        self
    }

    /// A ragged batch: `q` and the outputs have a batch of 1, of which entry `i` has the rows from
    /// `offsets[i]` up to `offsets[i + 1]`. Rows of no entry get zeros. An offset counts as no less than any
    /// before it, and no more than the rows.
    pub fn query_offsets(mut self, offsets: impl Into<Slice<'a, u32>>) -> Self {
        self.inputs.query_offsets = Some(offsets.into());
        self
    }

    /// The same for `k` and `v`. An entry whose offsets fall has no keys.
    pub fn key_offsets(mut self, offsets: impl Into<Slice<'a, u32>>) -> Self {
        self.inputs.key_offsets = Some(offsets.into());
        self
    }

    /// A paged cache: `k` and `v` are `[pages, heads, page size, head size]`, and row `i` of `table` names
    /// the pages of entry `i` in order. A page that does not exist holds zeros.
    pub fn pages(mut self, table: impl Into<View<'a, u32>>) -> Self {
        self.inputs.pages = Some(table.into());
        self
    }

    /// Adds this to the scores. It is broadcast to `[batch, heads, queries, keys]`, and masks the keys where it
    /// is `-inf`. Queries and keys count within their entry.
    pub fn bias(mut self, bias: impl Into<View<'a, T>>) -> Self {
        self.inputs.bias = Some(bias.into());
        self
    }

    /// Also writes `ln Σ exp(score)` of each query, as `[batch, heads, queries]`.
    pub fn log_sum_exp(self, values: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { log_sum_exp: Some(values.into()), ..self }
    }
}

impl<'a, T: Float> Inputs<'a, T> {
    /// With no options.
    pub fn new(q: View<'a, T>, k: View<'a, T>, v: View<'a, T>) -> Self {
        let width = q.shape().last().map_or(1, |&width| width.max(1));
        Self {
            q,
            k,
            v,
            codes: None,
            code_scales: [1.0; 2],
            scale: nearest((width as f64).sqrt().recip()),
            causal: None,
            window: None,
            soft_cap: None,
            key_lens: None,
            query_offsets: None,
            key_offsets: None,
            pages: None,
            sinks: None,
            bias: None,
        }
    }

    /// Of `k` and `v`.
    pub fn cache_shapes(&self) -> [&[usize]; 2] {
        self.codes
            .as_ref()
            .map_or([self.k.shape(), self.v.shape()], |[k, v]| [k.shape(), v.shape()])
    }

    /// The entries, their heads, and the most queries and keys that one may have. The ranks have been checked.
    pub fn scores_shape(&self) -> [usize; 4] {
        let (q, [k, _]) = (self.q.shape(), self.cache_shapes());
        let entries = self.query_offsets.map_or(q[0], |offsets| offsets.len().saturating_sub(1));
        [entries, q[1], q[2], k[2].saturating_mul(self.pages.map_or(1, |table| table.shape()[1]))]
    }

    /// Whether `v` is the first columns of `k`.
    pub fn is_latent(&self) -> bool {
        self.codes.as_ref().map_or(self.k.starts_with(&self.v), |[k, v]| k.starts_with(v))
    }
}
