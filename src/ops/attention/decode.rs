//! The tuned kernel for few queries, and how its warps share out the keys.

use super::outline::Outline;
use super::plan::PIECE_WORDS;
use super::problem::AttentionRowArgs;
use super::tiles::PORTABLE;
use super::widths::{LATENT_WIDTH, ROTARY_WIDTH, UNEVEN_WIDTH};
use crate::ops::axes::DIRECT_CARVEOUT;
use crate::prelude::*;

/// The most queries, with 16-bit inputs and with `f32`.
const DECODE_ROWS: usize = 16;
const FLOAT_ROWS: usize = 8;
/// Of the keys that a warp loads at once. It has as many of the values in flight.
const STEP_BYTES: usize = 4096;
/// Of a row of sums in shared memory.
const SUMS_PADDING: usize = 4;
/// That a multiprocessor has the registers for.
const MAX_WARPS: usize = 8;
pub const MAX_SPLITS: usize = 64;
/// With no more, joining many rows would take longer than a whole tile does.
const FEW_KEYS: usize = 192;
/// With no more steps for a warp, evening out the lengths gains less than its second launch costs.
const FEW_TURNS: usize = 6;

#[derive(Clone, Copy)]
pub struct Plan {
    /// Of a block.
    pub warps: usize,
    pub splits: usize,
    /// With so many blocks for each head, they share out the keys by their real lengths. See stretches.hpp.
    pub units: Option<usize>,
}

impl Plan {
    /// There are none if the kernel cannot take the problem.
    pub fn all<T: Float>(outline: &Outline, device: &Device) -> impl Iterator<Item = Self> {
        let applies = (1..=if size_of::<T>() == 2 { DECODE_ROWS } else { FLOAT_ROWS })
            .contains(&outline.rows)
            && outline.suits_decode
            && (outline.rows <= MAX_WARPS || outline.keys > FEW_KEYS)
            && ![outline.keys, outline.widths[0], outline.widths[1]].contains(&0)
            && AttentionDecode::<T, 128>::is_available(device);
        let slots = MAX_WARPS * device.info().multiprocessors as usize;
        let (steps, heads, rows) = (steps::<T>(outline), outline.all_heads.max(1), outline.rows);
        let blocks =
            [1, 2, 4, MAX_WARPS].into_iter().filter(move |it| applies && it / 2 < steps.max(rows));
        blocks.flat_map(move |warps| {
            // As many as fill half of the device, all of it, or a few rounds.
            let most = if warps < 4 { 1 } else { steps.div_ceil(warps).min(MAX_SPLITS) };
            let all =
                [0, 1, 2, 4, 8].map(|halves| (halves * slots / 2 / (warps * heads)).clamp(1, most));
            let distinct = (0..all.len()).filter(move |&i| i == 0 || all[i] > all[i - 1]);
            let even = distinct.map(move |i| Self { warps, splits: all[i], units: None });
            even.chain(Self::by_lengths::<T>(outline, warps, slots))
        })
    }

    /// One round of blocks, of the warps that run at one time.
    fn by_lengths<T>(outline: &Outline, warps: usize, slots: usize) -> Option<Self> {
        let &Outline { entries, all_heads, has_key_lens, .. } = outline;
        let fits = entries.saturating_mul(steps::<T>(outline) + 2 * MAX_WARPS) < 1 << 30;
        (has_key_lens && entries > 1 && all_heads > 0 && fits).then(|| {
            let most = (slots / warps / (all_heads / entries)).max(1);
            // With a multiple of the entries, none is cut needlessly if they are as long.
            let even = most / entries * entries;
            let units = if 8 * even >= 7 * most { even } else { most };
            Self { warps, splits: 1, units: Some(units) }
        })
    }

    pub fn is_split(self) -> bool {
        self.splits > 1 || self.units.is_some()
    }

    /// The quickest by an estimate, of those that are split or not if that is given.
    pub fn best<T: Float>(
        outline: &Outline,
        device: &Device,
        is_split: Option<bool>,
    ) -> Option<Self> {
        let cost =
            |it: &Self| it.microseconds::<T>(outline, device.info().multiprocessors as usize);
        let all = || Self::all::<T>(outline, device);
        let wanted = all().filter(|it| is_split.is_none_or(|is_split| is_split == it.is_split()));
        let even =
            wanted.filter(|it| it.units.is_none()).min_by(|a, b| cost(a).total_cmp(&cost(b)));
        // The lengths are unknown, and one long entry would keep the other blocks waiting.
        let is_short = |it: &Self| !it.is_split() && steps::<T>(outline) <= FEW_TURNS * it.warps;
        if is_split == Some(false) || even.as_ref().is_some_and(is_short) {
            return even;
        }
        let by_lengths = || all().filter(|it| it.units.is_some());
        let one_each = by_lengths().filter(|it| it.units >= Some(outline.entries)).last();
        one_each.or(by_lengths().next()).or(even)
    }

    /// On an H100, less what every launch costs.
    fn microseconds<T>(self, outline: &Outline, multiprocessors: usize) -> f64 {
        let Self { warps, splits, .. } = self;
        let (blocks, slots) = (outline.all_heads * splits, MAX_WARPS / warps * multiprocessors);
        let bytes = (STEP_BYTES / outline.width * (outline.widths[0] + outline.widths[1])) as f64;
        let turns = steps::<T>(outline).div_ceil(warps * splits) as f64;
        // A multiprocessor's share of the memory gives 22 KB in each microsecond, and a trip takes one.
        let round = |blocks: usize| {
            let step = (blocks * warps) as f64 * bytes / (22e3 * multiprocessors as f64);
            let joining = 0.3 * outline.rows.div_ceil(warps) as f64;
            if blocks > 0 { 1.5 + joining + turns * step.hypot(1.1) } else { 0.0 }
        };
        let merge = if splits > 1 { 1.5 + 0.7 * splits.div_ceil(8) as f64 } else { 0.0 };
        (blocks / slots) as f64 * round(slots) + round(blocks % slots) + merge
    }

    pub fn name(self) -> Variant {
        let values =
            [DECODE_ROWS, self.warps, self.units.unwrap_or(self.splits)].map(|it| it as u32);
        match self.units {
            Some(_) => PORTABLE.configured(&["m", "warps", "units"], values),
            None => PORTABLE.configured(&["m", "warps", "split"], values),
        }
    }
}

fn steps<T>(outline: &Outline) -> usize {
    outline.keys.div_ceil(STEP_BYTES / size_of::<T>() / outline.width.clamp(32, 128))
}

/// The inputs have rows of whole, aligned packs.
pub fn launch<T: Element>(
    stream: &Stream,
    args: AttentionRowArgs<'_, (), T>,
    width: usize,
) -> Result<()> {
    match width {
        32 => AttentionDecode::<T, 32>::launch(stream, args),
        64 => AttentionDecode::<T, 64>::launch(stream, args),
        _ => AttentionDecode::<T, 128>::launch(stream, args),
    }
}

#[kernel(
    source = "tilekit/attention/decode.hpp",
    functor = "tilekit::skeletons::attention::Decode",
    constants = [
        PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH, DECODE_ROWS, FLOAT_ROWS, STEP_BYTES, SUMS_PADDING
    ],
    archs = ["sm_80+"],
    T = [f32, f16, bf16],
    WIDTH = [32, 64, 128],
    max_threads = 256, min_blocks = 1
)]
struct AttentionDecode<T, const WIDTH: u32>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads fit the width and lie
// in packs, with partials for its splits or its units. The kernel bounds each key length and page,
// and has shared memory for each warp's rows.
unsafe impl<T: Element, const WIDTH: u32> TiledKernel for AttentionDecode<T, WIDTH> {
    type Args<'a> = AttentionRowArgs<'a, (), T>;

    const CARVEOUT: Option<usize> = DIRECT_CARVEOUT;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(32 * args.warps)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::xy(args.matrices, args.splits))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        // Of floats, a lane has one pack of a key, and so a warp may have several shares.
        let per_warp = if size_of::<T>() == 2 { 1 } else { 128 / WIDTH };
        (args.warps * per_warp * args.rows[0]) as usize
            * (WIDTH as usize + SUMS_PADDING + 2)
            * size_of::<f32>()
    }
}
