//! How rows and columns are dealt to threads that sum both ways. No address has a say in it.

use crate::ops::axes::planned_multiprocessors;
use crate::prelude::*;

/// Each row in the registers of one block.
pub const HELD: Variant = Variant::portable("held");
/// The same of several blocks.
pub const CLUSTER: Variant = Variant::specialized("cluster");
/// Each row spread over many blocks, with a launch for each pass.
pub const SPLIT: Variant = Variant::portable("split");
/// A thread has whole rows, and keeps its sums in memory.
pub const STREAMED: Variant = Variant::portable("streamed");
pub const VARIANTS: &[Variant] = &[HELD, CLUSTER, SPLIT, STREAMED];

/// Of each input, in a thread.
pub const HELD_PACKS: usize = 2;
/// The most in a block of several teams.
pub const SUMMING_THREADS: usize = 256;
/// So many have a multiprocessor's registers.
const MAX_THREADS: usize = 512;
/// Longer runs of additions would lose digits.
const MAX_TURNS: usize = 4096;
/// In `SPLIT` each block reads a word from all others of its row.
pub const MAX_COLS: usize = 1 << 24;

/// The geometry of a launch.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct ColumnPlan {
    /// Threads for each part of a row, and such teams in a block.
    pub team: u32,
    pub teams: u32,
    pub parts: u32,
    /// In packs.
    pub part_len: u32,
    /// The rows that each team takes.
    pub turns: u32,
}

impl ColumnPlan {
    /// `None` if the variant is wrong for these rows. The code for clusters is the caller's to check.
    pub fn new(
        variant: Variant,
        [rows, cols]: [usize; 2],
        pack_len: usize,
        device: &DeviceInfo,
    ) -> Option<Self> {
        let (packs, multiprocessors) = (cols / pack_len, planned_multiprocessors(device));
        let turns = |at_once: usize| rows.div_ceil(at_once.max(1)).clamp(1, MAX_TURNS) as u32;
        let needed = packs.div_ceil(MAX_THREADS * HELD_PACKS).max(1);
        let parts = match variant {
            STREAMED => {
                let turns = turns(multiprocessors);
                return Some(Self { team: 1, teams: 1, parts: 1, part_len: 0, turns });
            }
            _ if device.is_plain_cpu() => return None,
            HELD if needed == 1 => 1,
            CLUSTER if (2..=device.max_cluster_blocks as usize).contains(&needed) => {
                Some(needed.next_power_of_two())
                    .filter(|&blocks| blocks <= device.max_cluster_blocks as usize)?
            }
            SPLIT if needed > 1 => needed,
            _ => return None,
        };
        let (part_len, wave) = (packs.div_ceil(parts), device.wave_size as usize);
        let team = part_len.div_ceil(HELD_PACKS).max(cols % pack_len).max(1);
        let team = if team < wave { team.next_power_of_two() } else { team.next_multiple_of(wave) };
        let teams = 1 << (SUMMING_THREADS / team).max(1).ilog2();
        // A cluster lies within one GPC, which leaves some multiprocessors over.
        let usable = if variant == CLUSTER { multiprocessors * 7 / 8 } else { multiprocessors };
        let groups = (usable * (MAX_THREADS / (team * teams)) / parts).max(1);
        let turns = turns(groups * teams);
        let [team, teams, parts, part_len] = [team, teams, parts, part_len].map(|it| it as u32);
        Some(Self { team, teams, parts, part_len, turns })
    }

    /// Each leaves a partial sum for each column.
    pub fn groups(&self, rows: usize) -> usize {
        rows.div_ceil(self.teams as usize * self.turns as usize)
    }
}
