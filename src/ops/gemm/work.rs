//! A product cut into tiles, and its k into parts.

use super::problem::Sizes;
use crate::prelude::*;

/// A part of k is a whole number of every kernel's steps.
pub const PART_UNIT: usize = 64;

/// What a kernel's tile scheduler takes.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct GemmWork {
    /// The tiles of all matrices and parts.
    pub count: u32,
    pub down: u32,
    pub across: u32,
    pub band: u32,
    pub parts: u32,
    pub part_len: usize,
}

impl GemmWork {
    /// At most `parts` parts, none of them empty.
    pub fn new(sizes: Sizes, [rows, cols]: [usize; 2], parts: usize) -> Result<Self> {
        let Sizes { batches, m, n, k } = sizes;
        let part_len = k.div_ceil(parts).next_multiple_of(PART_UNIT);
        let (down, across, parts) = (m.div_ceil(rows), n.div_ceil(cols), k.div_ceil(part_len));
        let count = batches * down * across * parts;
        if count >= 1 << 31 {
            let problem = format!("has {count} tiles of {rows} × {cols}, and the limit is 2³¹ - 1");
            return Err(Error::invalid_argument("c", problem));
        }
        // A band is as tall as the tiles that run at one time are wide.
        let band = down.div_ceil(down.div_ceil(2048 / rows));
        let [count, down, across, band, parts] =
            [count, down, across, band, parts].map(|n| n as u32);
        Ok(Self { count, down, across, band, parts, part_len })
    }
}
