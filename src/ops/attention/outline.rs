//! The sizes of a problem, with the heads that share their keys stacked.

use super::args::{AttentionArgs, Inputs};
use super::check::MAX_LEN;
use crate::prelude::*;

/// Up to so many queries, the heads that share their keys are stacked into one matrix, so that the
/// keys are read once for all. A taller stack would gain little.
const MAX_STACKED_QUERIES: usize = 64;

/// The sizes from which a kernel is chosen.
pub struct Outline {
    pub entries: usize,
    /// Of `q` and of `k`.
    pub heads: [usize; 2],
    /// Of an entry, or in a ragged batch of all.
    pub queries: usize,
    /// The heads in a matrix, the matrices of all entries, and their rows.
    pub stack: usize,
    pub all_heads: usize,
    pub rows: usize,
    /// The most that a tile of 64 queries sees.
    pub keys: usize,
    /// The head sizes of `k` and of `v`, and that of the kernels.
    pub widths: [usize; 2],
    pub width: usize,
    pub is_causal: bool,
    pub is_ragged: bool,
    pub has_key_lens: bool,
    /// Whether the tuned kernels take all the options.
    pub is_dense: bool,
    /// Whether the one for decoding does, as it also takes pages of whole bands of 16 keys.
    pub suits_decode: bool,
    /// Whether the bias, if there is one, is contiguous along the keys.
    pub has_dense_bias: bool,
    /// Whether the top product makes the top score, so that the exponent can take the scale.
    pub folds_scale: bool,
}

impl<T: Float> Inputs<'_, T> {
    /// What a product is multiplied by before a cap's `tanh`, or 0 for no cap; and after it.
    pub fn factors(&self) -> [f32; 2] {
        let scale = self.scale * self.code_scales[0];
        let capped = self.soft_cap.map(|cap| [scale / cap, cap]);
        capped.filter(|[inner, _]| *inner != 0.0).unwrap_or([0.0, scale])
    }

    /// A query sees `span` keys, of which `ahead` are its own or later.
    pub fn ahead_and_span(&self) -> [usize; 2] {
        let window = self.window.map_or(MAX_LEN, |keys| keys.min(MAX_LEN));
        let ahead = if self.causal.is_some() { 1 } else { window };
        [ahead, if self.window.is_some() { ahead + window - 1 } else { 2 * MAX_LEN }]
    }
}

impl Outline {
    /// The arguments have been checked. The kernels have this `width`, and may lack tuned forms.
    pub fn of<T: Float>(args: &AttentionArgs<'_, T>, width: usize, has_tuned: bool) -> Self {
        let inputs = &args.inputs;
        let (scores @ [entries, heads, queries, keys], [k, v]) =
            (inputs.scores_shape(), inputs.cache_shapes());
        let bias = inputs.bias.and_then(|bias| bias.broadcast(scores).ok());
        let (bias, is_ragged) = (bias.as_ref().map(View::strides), inputs.query_offsets.is_some());
        let statistics = args.log_sum_exp.as_ref().map(ViewMut::strides);
        let by_query = [Some(inputs.q.strides()), Some(args.out.strides()), bias, statistics];
        let joins = |strides: &[isize]| {
            queries == 1 || strides[2].checked_mul(queries as isize) == Some(strides[1])
        };
        let stacks = !is_ragged
            && queries <= MAX_STACKED_QUERIES
            && by_query.into_iter().flatten().all(joins);
        let stack = if stacks && heads > k[1] { heads / k[1] } else { 1 };
        // A taller stack would pass the limit on a sequence.
        let stack = if stack < 1 << 20 { stack } else { 1 };
        let serves = is_ragged
            || inputs.key_offsets.is_some()
            || inputs.codes.is_some()
            || inputs.window.is_some()
            || inputs.soft_cap.is_some()
            || inputs.sinks.is_some();
        let is_plain = has_tuned && !serves && width <= 128;
        // The other kernel reads the keys once for heads that cannot be stacked.
        let is_banded = size_of::<T>() == 2 && k[2].is_multiple_of(16) && stack * k[1] == heads;
        Self {
            entries,
            heads: [heads, k[1]],
            queries,
            stack,
            all_heads: inputs.q.shape()[0] * heads / stack,
            rows: queries * stack,
            keys: keys.min(inputs.ahead_and_span()[1] + queries.min(64)),
            widths: [k[3], v[3]],
            width,
            is_causal: inputs.causal.is_some(),
            is_ragged,
            has_key_lens: inputs.key_lens.is_some() || inputs.key_offsets.is_some(),
            is_dense: is_plain && inputs.pages.is_none(),
            suits_decode: is_plain && (inputs.pages.is_none() || is_banded),
            has_dense_bias: bias.is_none_or(|strides| strides[3] == 1 || keys == 1),
            folds_scale: bias.is_none() && (1e-20..1e20).contains(&inputs.factors()[1]),
        }
    }

    /// The heads that share their keys, and whose rows can take turns in one matrix.
    pub fn fan(&self) -> usize {
        let group = (self.heads[0] / self.heads[1].max(1)).max(1);
        if self.queries * group <= MAX_LEN { group } else { 1 }
    }

    /// The tiles of `rows` rows in all matrices.
    pub fn tiles(&self, rows: usize) -> usize {
        self.all_heads * self.rows.div_ceil(rows)
    }
}
