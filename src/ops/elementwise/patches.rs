//! Tiles of any size, over operands at any address: their shape, and their shared memory.

use super::operands::OPERANDS;
use crate::ops::axes::{Axis, PACK_BYTES};
use crate::ops::inputs::MAX_INPUTS;
use crate::prelude::*;

/// Of the widest operand in a tile: the least, and the most, which it has once there are enough tiles.
const TILE_BYTES: [usize; 2] = [4 << 10, 16 << 10];
const ENOUGH_TILES: usize = 512;
/// Of a tile's row, unless it has few.
const ROW_BYTES: usize = 256;
/// What memory writes as one. No two blocks write parts of one, but at the ends of a line.
pub const SECTOR_BYTES: usize = 64;

/// The lanes that have neighbouring packs, unless longer runs pay. A tile has whole runs of them.
const SHORT_RUN: usize = 4;

/// A flat row whose gathers conflict takes a cycle for each of its elements, and so may have no more.
const MAX_CONFLICTS: usize = 96;

/// A thread of `map_periods` steps by whole rows, so longer ones would leave many idle.
const MAX_PERIOD: usize = 32;

/// See tilekit/elementwise/patches.hpp.
#[derive(Clone, Copy, Default, KernelArgs)]
pub struct PatchPlan {
    pub rows: u32,
    pub cols: u32,
    /// One less than the elements to whose multiples the packs are shifted.
    pub halo: u32,
    pub is_flat: bool,
    /// Whether it is flat, and each input is flat too or is one row for all.
    has_periods: bool,
    /// The lanes that have neighbouring packs, as a power of two.
    run_bits: u32,
    /// A bit for each input that goes through shared memory, and the words that it has there.
    staged: u32,
    rooms: [u32; MAX_INPUTS],
}

impl PatchPlan {
    /// An operand that is absent has elements of no bytes.
    pub fn new(
        [down, line]: [Axis<OPERANDS>; 2],
        element_bytes: [usize; OPERANDS],
        elements: usize,
        is_aligned: bool,
    ) -> Self {
        let widest = element_bytes.into_iter().max().unwrap_or(1);
        let [least, most] = TILE_BYTES.map(|bytes| bytes / widest);
        let most = (elements / ENOUGH_TILES).next_power_of_two().clamp(least, most);
        let usual = (ROW_BYTES / widest).min(128);
        let is_packed = |operand: usize| {
            line.strides[operand] == 1 && down.strides[operand] == line.len as isize
        };
        // The ends of rows that are not aligned are moved in elements, and flat rows have none.
        let longest = if is_aligned { 2 * usual.min(64) } else { 2 * usual };
        // Lanes gather from lines a pack apart, which at such a pitch all start in one bank.
        let is_round = |input: usize| line.strides[input] != 0 && line.strides[input] % 8 == 0;
        let conflicts = widest <= 2 && !is_aligned && (1..OPERANDS).any(is_round);
        let longest = if conflicts { MAX_CONFLICTS } else { longest };
        let is_flat = is_packed(0) && line.len <= longest && down.len > 1;
        let evenly = |len: usize, most: usize| len.div_ceil(len.div_ceil(most).max(1));
        let unit = (SECTOR_BYTES / element_bytes[0]).min(32);
        let [rows, cols] = if is_flat {
            [(most / line.len / 32 * 32).max(32).min(down.len), line.len]
        } else {
            let rows = evenly(down.len, most / usual);
            let reach = line.len + unit - 1;
            let cols =
                (most / rows.max(1) / usual * usual).min((reach + 1).next_multiple_of(usual));
            // A last tile of a few columns takes as long as a whole one.
            let wider = evenly(reach, cols + cols / 2)
                .next_multiple_of(unit.max(SHORT_RUN * PACK_BYTES / widest));
            let spares = !is_aligned && 4 * reach.div_ceil(wider) <= 3 * reach.div_ceil(cols);
            [rows, if spares { wider } else { cols }]
        };
        let halo = if line.strides[0] != 1 || (is_aligned && !is_flat) { 0 } else { unit - 1 };
        let [rows, cols, halo] = [rows, cols, halo].map(|it| it as u32);
        // Shifted rows share cache lines, which are written fastest in one go.
        let has_long_runs = halo > 0 && (is_flat || (cols as usize).is_multiple_of(usual));
        let run = if has_long_runs { usual * widest / PACK_BYTES } else { SHORT_RUN };
        let run_bits = if conflicts && !is_flat { SHORT_RUN * widest / 2 } else { run }.ilog2();
        let mut plan = Self { rows, cols, halo, is_flat, run_bits, ..Self::default() };
        let inputs = (1..OPERANDS).filter(|&input| element_bytes[input] > 0);
        if is_flat
            && line.len <= MAX_PERIOD
            && inputs.clone().count() > 1
            && inputs.clone().all(|input| is_packed(input) || down.strides[input] == 0)
        {
            return Self { has_periods: true, ..plan };
        }
        for input in inputs {
            let [between, along] = [down, line].map(|axis| axis.strides[input].unsigned_abs());
            let crosses = between != 0 && (between < along || along == 0);
            if if is_flat { !is_packed(input) } else { crosses && along != 0 } {
                let cols = if is_flat { cols } else { cols + halo };
                let [runs, len] =
                    if crosses { [cols, rows] } else { [rows, cols] }.map(|it| it as usize);
                let (pack_len, [outer, inner]) = (
                    PACK_BYTES / element_bytes[input],
                    if crosses { [line, down] } else { [down, line] },
                );
                let are_one = inner.strides[input] == 1
                    && outer.strides[input] == len as isize
                    && inner.len == len;
                let [runs, len] = match outer.strides[input] {
                    0 => [1, len],
                    _ if are_one => [1, runs * len],
                    _ => [runs, len],
                };
                plan.staged |= 1 << (input - 1);
                plan.rooms[input - 1] = (runs * (len / pack_len + 4)) as u32;
            }
        }
        plan
    }

    pub fn shared_bytes(&self) -> usize {
        self.rooms.iter().sum::<u32>() as usize * PACK_BYTES
    }
}
