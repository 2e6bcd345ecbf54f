//! The tables that deal out a batch by its real lengths, which a kernel makes.

use super::args::Inputs;
use super::decode::MAX_SPLITS;
use super::outline::Outline;
use super::staged::Staged;
use super::tiles::Instance;
use crate::prelude::*;

pub const PIECE_WORDS: usize = 9;
/// See lengths.hpp.
pub type Piece = [i32; PIECE_WORDS];

/// The keys are split for the blocks to run in so many rounds, unless the pieces would be short.
pub const ROUNDS: usize = 4;
/// A piece is short if it reads less than so many times the bytes of its partial result.
const WORTHWHILE: usize = 24;
/// With more tiles, no keys are split.
const MANY_TILES: usize = 1 << 24;

/// The kernels among which the entries are shared. There is at least one.
#[derive(Clone, Copy)]
pub struct Planned {
    /// With its rows.
    pub tiles: Option<(Instance, usize)>,
    pub staged: Option<Staged>,
    pub rounds: usize,
}

/// Each has room for the most pieces that any lengths make.
pub struct Tables {
    pub tiles: Buffer<Piece>,
    pub few: Buffer<Piece>,
    /// For the splits' partial results.
    pub slots: usize,
}

impl Tables {
    /// Queues the kernel.
    pub fn new<T: Float>(
        stream: &Stream,
        inputs: &Inputs<'_, T>,
        outline: &Outline,
        plan: Planned,
    ) -> Result<Self> {
        let &Outline { entries, queries, is_ragged, widths, .. } = outline;
        let Staged { rows: few_rows, keys: few_keys, fan, slots } =
            plan.staged.unwrap_or(Staged { rows: 1, keys: 1, fan: 1, slots: 0 });
        let (few_queries, tile_rows) = match plan {
            Planned { tiles: None, .. } => (queries, 1),
            Planned { tiles: Some((_, rows)), staged, .. } => {
                (staged.map_or(0, Staged::few_queries), rows)
            }
        };
        // Each entry may end within a tile, and so may the rows before the first and after the last.
        let ragged = |least: usize| (entries + 2).min(queries / least);
        let tiles =
            if queries > few_queries { queries / tile_rows + ragged(few_queries + 1) } else { 0 };
        let each = (few_queries.min(queries) * fan).div_ceil(few_rows);
        let few = if is_ragged {
            (ragged(1) * each).min(queries * fan / few_rows + ragged(1))
        } else {
            entries * each
        };

        let heads = outline.heads[0] / fan;
        let (one_round, may_split) =
            ((slots / heads).max(1), few > 0 && few * heads < MANY_TILES && widths[1] > 0);
        let most_splits = if may_split {
            outline.keys.div_ceil(few_keys).div_ceil(2).clamp(1, MAX_SPLITS)
        } else {
            1
        };
        // No more are added than that, and an entry that is split has less than twice its share of them.
        let all_rounds = plan.rounds * one_round;
        let added = all_rounds.min(few * (most_splits - 1));
        let partial_bytes =
            few_rows.min(few_queries.min(queries) * fan) * widths[1] * size_of::<f32>();
        let step_bytes = few_keys * widths[0].max(1) * 2 * size_of::<T>();
        let (mut tiles, mut few) = (stream.scratch(tiles)?, stream.scratch(few + added)?);
        let args = AttentionPlanArgs {
            entries: entries as u32,
            queries: queries as u32,
            keys: inputs.scores_shape()[3] as u32,
            span: inputs.ahead_and_span()[1] as u32,
            tile_rows: tile_rows as u32,
            few_queries: few_queries as u32,
            few_rows: few_rows as u32,
            few_keys: few_keys as u32,
            fan: fan as u32,
            one_round: one_round as u32,
            all_rounds: all_rounds as u32,
            worthwhile: (2 * WORTHWHILE * partial_bytes / step_bytes) as u32,
            most_splits: most_splits as i32,
            query_offsets: inputs.query_offsets,
            key_offsets: inputs.key_offsets,
            key_lens: inputs.key_lens,
            tiles: tiles.as_slice_mut(),
            few: few.as_slice_mut(),
        };
        AttentionPlan::launch(stream, args)?;
        Ok(Self { tiles, few, slots: 2 * added })
    }
}

#[derive(KernelArgs)]
struct AttentionPlanArgs<'a> {
    entries: u32,
    /// Of each entry, or with `query_offsets` of all.
    queries: u32,
    keys: u32,
    span: u32,
    tile_rows: u32,
    few_queries: u32,
    few_rows: u32,
    few_keys: u32,
    fan: u32,
    /// In pieces.
    one_round: u32,
    all_rounds: u32,
    /// In steps.
    worthwhile: u32,
    most_splits: i32,
    query_offsets: Option<Slice<'a, u32>>,
    key_offsets: Option<Slice<'a, u32>>,
    key_lens: Option<Slice<'a, u32>>,
    tiles: SliceMut<'a, [i32; PIECE_WORDS]>,
    few: SliceMut<'a, [i32; PIECE_WORDS]>,
}

#[kernel(
    source = "tilekit/attention/plan.hpp",
    functor = "tilekit::skeletons::attention::Plan",
    constants = [PIECE_WORDS],
    max_threads = 256
)]
struct AttentionPlan;

// SAFETY: only `Tables::new` makes the arguments, from checked ones. The tables hold the most pieces that any lengths
// make, as the kernel bounds each, and each piece is written by one thread.
unsafe impl TiledKernel for AttentionPlan {
    type Args<'a> = AttentionPlanArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(256)
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}
