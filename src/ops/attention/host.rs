//! The CPU's own kernel, which takes every option. As C++, it is fast in any profile.

use super::check::MAX_LEN;
use super::fused::ScoreFn;
use super::outline::Outline;
use super::plan::PIECE_WORDS;
use super::problem::AttentionRowArgs;
use super::staged::Staged;
use super::widths::{LATENT_WIDTH, ROTARY_WIDTH, UNEVEN_WIDTH};
use crate::prelude::*;

/// The rows that share each widened key.
const HOST_ROWS: usize = 16;

/// Its rows are dealt out as the staged kernel's are, and its one step of keys is never split.
pub fn shape(outline: &Outline) -> Staged {
    Staged { rows: HOST_ROWS, keys: MAX_LEN, fan: outline.fan(), slots: 1 }
}

#[kernel(
    source = "tilekit/attention/host.hpp",
    functor = "tilekit::skeletons::attention::Host",
    skeleton = ScoreFn,
    constants = [PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH, HOST_ROWS],
    archs = ["cpu"],
    max_threads = 1
)]
pub struct AttentionHost<F>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads lie in packs, with tiles
// of up to `HOST_ROWS`. The kernel has room for the widest head, and bounds each length, offset and page. No two
// tiles share a row. `ScoreFn` vouches for the functor, which was validated.
unsafe impl<F: ScoreFn> TiledKernel for AttentionHost<F> {
    type Args<'a> = AttentionRowArgs<'a, F::Args<'a>, F::Element>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let problem = "has too many rows; there may be 2³¹ - 1 tiles of them in all heads";
        (args.matrices < 1 << 31).then_some(()).ok_or_else(|| Error::invalid_argument("q", problem))
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(1)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.matrices as usize, block))
    }
}
