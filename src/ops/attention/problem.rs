//! Checked arguments as the kernels take them. See head.hpp.

use super::args::{Causal, Inputs};
use super::outline::Outline;
use super::plan::{PIECE_WORDS, Piece};
use crate::divisor;
use crate::prelude::*;

/// What every kernel takes.
#[derive(Clone, Copy, KernelArgs)]
pub struct AttentionProblem<'a, T: Element> {
    pub heads: u32,
    /// The matrices that share a head of the keys, as a divisor.
    group: [u32; 3],
    rows: u32,
    queries: u32,
    by_queries: [u32; 3],
    keys: u32,
    scale: f32,
    folds_scale: bool,
    pub is_causal: bool,
    ends_align: bool,
    key_lens: Option<Slice<'a, u32>>,
    bias: Option<View<'a, T>>,
}

/// What the tuned ones do not, but that the one for decoding takes the pages.
#[derive(KernelArgs)]
pub struct AttentionServing<'a, A> {
    /// The heads of a matrix that are interleaved, as a divisor; those that are stacked; and all.
    fan: [u32; 3],
    stack: u32,
    rows_each: u32,
    pub tiles_each: u32,
    ahead: u32,
    span: u32,
    scale_over_cap: f32,
    value_scale: f32,
    page_size: [u32; 3],
    /// The length of the first axis of `k`.
    key_batch: u32,
    is_ragged: bool,
    /// Whether TMA cannot, or must not, follow the keys' rows.
    scatters: bool,
    pub pieces: Option<Slice<'a, Piece>>,
    key_offsets: Option<Slice<'a, u32>>,
    sinks: Option<Slice<'a, f32>>,
    functor: A,
    pages: Option<View<'a, u32>>,
    codes: Option<[View<'a, e4m3>; 2]>,
}

impl<'a, T: Float> Inputs<'a, T> {
    /// Between ragged entries that have lengths lie keys that nothing may read.
    pub fn scatters(&self) -> bool {
        self.pages.is_some()
            || self.codes.is_some()
            || (self.key_offsets.is_some() && self.key_lens.is_some())
    }

    /// For matrices of so many stacked heads, or interleaved ones.
    pub fn lower<A>(
        &self,
        outline: &Outline,
        [stack, fan]: [usize; 2],
        functor: A,
    ) -> Result<(AttentionProblem<'a, T>, AttentionServing<'a, A>)> {
        let (scores @ [entries, all_heads, queries, keys], [k, _]) =
            (self.scores_shape(), self.cache_shapes());
        let (heads, [scale_over_cap, scale]) = (all_heads / stack / fan, self.factors());
        let stacked = [entries, all_heads / stack, queries * stack, keys];
        let problem = AttentionProblem {
            heads: heads as u32,
            group: divisor(heads / k[1]),
            rows: (queries * stack) as u32,
            queries: queries as u32,
            by_queries: divisor(queries),
            keys: keys as u32,
            scale,
            folds_scale: outline.folds_scale,
            is_causal: self.causal.is_some(),
            ends_align: self.causal == Some(Causal::BottomRight),
            key_lens: self.key_lens,
            bias: self.bias.map(|bias| bias.broadcast(scores)?.reshape(stacked)).transpose()?,
        };
        let [ahead, span] = self.ahead_and_span().map(|keys| keys as u32);
        let serving = AttentionServing {
            fan: divisor(fan),
            stack: stack as u32,
            rows_each: (stack * fan) as u32,
            tiles_each: 1,
            ahead,
            span,
            scale_over_cap,
            value_scale: self.code_scales[1],
            page_size: divisor(k[2]),
            key_batch: k[0] as u32,
            is_ragged: outline.is_ragged,
            scatters: self.scatters(),
            pieces: None,
            key_offsets: self.key_offsets,
            sinks: self.sinks,
            functor,
            pages: self.pages,
            codes: self.codes,
        };
        Ok((problem, serving))
    }
}

/// What each split leaves for each row of each matrix.
#[derive(KernelArgs)]
pub struct AttentionPartials<'a> {
    pub sums: TiledMut<'a, f32>,
    /// The top score, and the total weight or -1 for the slow path.
    pub statistics: TiledMut<'a, f32>,
}

#[derive(KernelArgs)]
pub struct AttentionTileArgs<'a, A, T: Element> {
    pub problem: AttentionProblem<'a, T>,
    pub q: Tiled<'a, T>,
    pub k: Tiled<'a, T>,
    pub v: Tiled<'a, T>,
    pub out: TiledMut<'a, T>,
    pub log_sum_exp: Option<TiledMut<'a, f32>>,
    pub partials: Option<AttentionPartials<'a>>,
    pub serving: AttentionServing<'a, A>,
}

impl<A, T: Element> AttentionTileArgs<'_, A, T> {
    /// Even a head of no elements has a log-sum-exp.
    pub fn extent(&self) -> [usize; 4] {
        let [batch, heads, rows, _] = self.out.dims();
        self.serving.pieces.map_or([batch, heads, rows, 1], |table| [table.len(), heads, 1, 1])
    }

    pub fn splits(&self) -> usize {
        self.partials.as_ref().map_or(1, |it| it.sums.dims()[1])
    }
}

/// Of the kernels that decode, and of the one that joins splits.
#[derive(KernelArgs)]
pub struct AttentionRowArgs<'a, A, T: Element> {
    pub heads: [u32; 3],
    /// Of a tile, and the tiles of a matrix.
    pub rows: [u32; 3],
    pub tiles: [u32; 3],
    /// The tiles or the pieces, of all heads.
    pub matrices: u32,
    pub splits: u32,
    /// Of a row of `sums`: the output's, in a lane's whole shares.
    pub width: u32,
    /// Of a block of the tuned kernel, and its blocks for each head.
    pub warps: u32,
    pub units: u32,
    /// With these it shares out the keys by their real lengths, and says how for each entry.
    pub joins: Option<SliceMut<'a, [i32; PIECE_WORDS]>>,
    /// They lie as `AttentionPartials` do.
    pub statistics: SliceMut<'a, f32>,
    pub sums: SliceMut<'a, f32>,
    pub problem: AttentionProblem<'a, T>,
    pub q: View<'a, T>,
    pub k: View<'a, T>,
    pub v: View<'a, T>,
    pub out: ViewMut<'a, T>,
    pub log_sum_exp: Option<ViewMut<'a, f32>>,
    pub serving: AttentionServing<'a, A>,
}
