//! A product cut into tiles, and its k into splits.

use super::problem::Sizes;
use super::tiling::STEP;
use crate::prelude::*;

/// What the Hopper kernel's tile scheduler takes.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct GemmWork {
    /// The tiles of all matrices and splits.
    pub count: u32,
    pub down: u32,
    pub across: u32,
    pub band: u32,
    pub splits: u32,
    pub split_len: usize,
}

impl GemmWork {
    /// At most `splits` splits, none of them empty.
    pub fn new(sizes: Sizes, [rows, cols]: [usize; 2], splits: usize) -> Result<Self> {
        let Sizes { batches, m, n, k } = sizes;
        let split_len = k.div_ceil(splits).next_multiple_of(STEP);
        let (down, across, splits) = (m.div_ceil(rows), n.div_ceil(cols), k.div_ceil(split_len));
        let count = batches * down * across * splits;
        check_tile_count(count, [rows, cols])?;
        // A band is as tall as the tiles that run at one time are wide.
        let band = down.div_ceil(down.div_ceil(2048 / rows));
        let [count, down, across, band, splits] =
            [count, down, across, band, splits].map(|n| n as u32);
        Ok(Self { count, down, across, band, splits, split_len })
    }
}

pub fn check_tile_count(count: usize, [rows, cols]: [usize; 2]) -> Result<()> {
    if count < 1 << 31 {
        return Ok(());
    }
    let problem = format!("has {count} tiles of {rows} × {cols}, and the limit is 2³¹ - 1");
    Err(Error::invalid_argument("c", problem))
}
