//! The kernel for tiles of 16 rows, which takes every option, and the splits of its keys.

use super::decode::MAX_SPLITS;
use super::family::Family;
use super::fused::ScoreFn;
use super::outline::Outline;
use super::plan::PIECE_WORDS;
use super::problem::AttentionRowArgs;
use super::widths::{LATENT_WIDTH, ROTARY_WIDTH, UNEVEN_WIDTH};
use crate::TileFn;
use crate::ops::axes::planned_multiprocessors;
use crate::prelude::*;

/// An entry with more rows is faster in the kernel of tiles.
const MAX_ROWS: usize = 64;

/// Its shape on a device, for one problem.
#[derive(Clone, Copy)]
pub struct Staged {
    /// Of a tile, and of a step.
    pub rows: usize,
    pub keys: usize,
    /// The heads that share their keys, and so a tile.
    pub fan: usize,
    /// The blocks that run at one time.
    pub slots: usize,
}

impl Staged {
    /// `None` if the kernel is not built for the width.
    pub fn of<K: Family>(family: K, outline: &Outline, device: &Device) -> Option<Self> {
        let policy = family.staged_policy(device)?;
        Some(Self {
            rows: policy.m,
            keys: policy.k,
            fan: outline.fan(),
            slots: policy.min_blocks.max(2) * planned_multiprocessors(device.info()),
        })
    }

    /// The most queries of an entry that it should take, if the kernel of tiles is there for the rest.
    pub fn few_queries(self) -> usize {
        (MAX_ROWS / self.fan).max(1)
    }

    /// Of all heads, in a batch that is not ragged.
    pub fn tiles(self, outline: &Outline) -> usize {
        outline.entries
            * (outline.heads[0] / self.fan)
            * (outline.queries * self.fan).div_ceil(self.rows)
    }

    /// As many as run at one time, of two steps or more.
    pub fn splits(self, outline: &Outline) -> usize {
        let most = if outline.widths[1] == 0 { 1 } else { outline.keys / self.keys / 2 };
        (self.slots / self.tiles(outline).max(1)).min(most).clamp(1, MAX_SPLITS)
    }
}

#[functor(
    source = "tilekit/attention/staged.hpp",
    functor = "tilekit::skeletons::attention::StagedDecode",
    skeleton = ScoreFn,
    constants = [PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH],
    target = "tilekit::Portable"
)]
pub struct StagedDecode<F>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads fit the width and lie in packs,
// with partials for its splits. The kernel bounds each length, offset and page, and no two tiles share a row.
// `ScoreFn` vouches for the functor, which was validated.
unsafe impl<F: ScoreFn> TileFn for StagedDecode<F> {
    type Args<'a> = AttentionRowArgs<'a, F::Args<'a>, F::Element>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        let units = args.serving.pieces.map_or(args.q.shape()[0], |table| table.len());
        [units, args.heads[0] as usize, (args.tiles[0] * args.rows[0]) as usize, 1]
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits as usize
    }
}
