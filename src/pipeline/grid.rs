//! An extent cut into tiles, as the schedulers take it.

use super::exports::Exports;
use super::tiling::Tiling;
use crate::divisor;
use crate::prelude::*;

/// The most rows and columns: the limit of a tiled operand's axes.
const MAX_EXTENT: usize = 1 << 30;

/// What a scheduler deals out. The tiles of a cluster count as one.
#[derive(Clone, Copy, KernelArgs)]
pub struct TileGrid {
    pub units: u32,
    per_unit: u32,
    tiles: u32,
    down: [u32; 3],
    across: [u32; 3],
    layer: [u32; 3],
    band_tiles: [u32; 3],
    band: [u32; 3],
    last_band: [u32; 3],
    splits: [u32; 3],
    /// The length of the second batch axis.
    inner: [u32; 3],
}

impl TileGrid {
    pub fn new(
        extent: [usize; 4],
        has_even_tiles: bool,
        tiling: Tiling,
        exports: &Exports,
        device: &DeviceInfo,
    ) -> Result<Self> {
        let ([outer, inner, rows, cols], splits) = (extent, tiling.splits);
        let [m, n] = [tiling.m * tiling.cluster_m, tiling.n * tiling.cluster_n];
        let (down, across) = (rows.div_ceil(m), cols.div_ceil(n));
        let count = [outer, inner, splits, across].into_iter().fold(down, usize::saturating_mul);
        if count >= 1 << 31 || rows.max(cols) > MAX_EXTENT {
            let problem = format!(
                "is {extent:?}; there may be 2³⁰ rows and columns, and 2³¹ - 1 tiles of \
                 {m} × {n}"
            );
            return Err(Error::invalid_argument("extent", problem));
        }
        // Larger units would leave multiprocessors idle. Blocks that end after one unit are dealt
        // out by the card, which evens out a few waves of them by itself.
        let waves = if exports.is_persistent == 0 { 4 } else { 1 };
        let few =
            waves * device.multiprocessors * exports.blocks_per_multiprocessor / exports.cluster;
        let is_single = count <= few as usize || down == 1 || has_even_tiles;
        let per_unit = if is_single { 1 } else { exports.tiles_per_unit };
        // Bands are even, and have about the rows that they have at the policy's own tile.
        let tallest = (exports.band * exports.tile[0] * exports.cluster) as usize / m;
        let band = down.div_ceil(down.div_ceil(tallest.max(1)).max(1)).max(1);
        Ok(Self {
            units: (count as u32).div_ceil(per_unit),
            per_unit,
            tiles: count as u32,
            down: divisor(down),
            across: divisor(across),
            layer: divisor(down * across),
            band_tiles: divisor(band * across),
            band: divisor(band),
            last_band: divisor(down.saturating_sub(1) % band + 1),
            splits: divisor(splits),
            inner: divisor(inner),
        })
    }
}
