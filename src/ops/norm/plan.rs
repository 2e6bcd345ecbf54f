//! How rows are dealt to threads. That sets the order of a sum, so addresses choose only between
//! kernels that deal alike.

use crate::ops::axes::{PACK_BYTES, planned_multiprocessors};
use crate::prelude::*;

/// Each row in registers: so few that each pack can have a thread, or very short ones.
pub const FEW: Variant = Variant::portable("few");
/// Short rows with odd ends, which a block moves as one line.
pub const FLAT: Variant = Variant::portable("flat");
/// Each row in the shared memory of several blocks.
pub const CLUSTER: Variant = Variant::specialized("cluster");
/// Each row in the shared memory of one block.
pub const RESIDENT: Variant = Variant::portable("resident");
/// Few rows, each spread over many blocks, with a launch for each pass.
pub const SPLIT: Variant = Variant::portable("split");
/// A team for each row, which it reads once for each pass.
pub const STREAMED: Variant = Variant::portable("streamed");
pub const VARIANTS: &[Variant] = &[FEW, FLAT, CLUSTER, RESIDENT, SPLIT, STREAMED];

const MAX_THREADS: usize = 512;
const BLOCK_THREADS: usize = 128;
/// With several blocks on a multiprocessor, some load while others store.
const PART_BYTES: usize = 32 << 10;
/// Leaves room for the kernels' own shared memory.
const RESERVED_BYTES: usize = 8 << 10;
/// For each word that a reduction takes of scratch memory, which must stay under 1% of the input.
const MIN_PART_PACKS: usize = 128;
/// Beside a line's whole packs, one for its odd end and one to shift it by.
pub const SPARE_SLOTS: usize = 2;

/// Of a thread that holds a row in single elements.
pub const NARROW_ELEMENTS: usize = 4;
/// With more in a block, they would lack the registers for doubles.
pub const NARROW_THREADS: u32 = 768;

/// Up to so many columns, a thread of `FLAT` takes whole rows into its registers.
pub const SHORT_COLS: usize = 7;
/// Of such a block, where the rows are many.
const SHORT_BLOCK_BYTES: usize = 8 << 10;

/// What a plan depends on.
#[derive(Debug, Clone, Copy)]
pub struct Rows {
    pub count: usize,
    pub cols: usize,
    pub pack_len: usize,
    /// 2 with a residual.
    pub planes: usize,
    /// Whether a row's elements are neighbours in all that is read or written once.
    pub in_packs: bool,
    /// Whether the rows are whole packs, and whole packs apart.
    pub is_round: bool,
    /// Whether they are that, and every operand starts aligned.
    pub is_aligned: bool,
    /// Whether the second input's rows and the functor's slices start aligned.
    pub sides_are_aligned: bool,
    /// Whether the rows lie back to back.
    pub is_flat: bool,
    pub are_columns: bool,
    /// Whether each operand's rows are one step apart, which is a `u32`.
    pub step_evenly: bool,
    pub reductions: u32,
}

/// The geometry of a launch.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct RowPlan {
    /// Threads for each part of a row, and such teams in a block.
    pub team: u32,
    pub teams: u32,
    pub parts: u32,
    /// The 16-byte slots of shared memory for each plane.
    pub plane: u32,
    /// How far apart the rows of neighbouring teams are, in a flat block.
    pub row_step: u32,
    /// The rows that each of its teams takes.
    pub turns: u32,
    /// In packs.
    pub part_len: usize,
    pub shared_bytes: usize,
    /// Whether the other operands are read in packs: aligned ones, unless the rows are streamed.
    pub in_packs: bool,
}

impl Rows {
    fn packs(&self) -> usize {
        self.cols / self.pack_len
    }

    /// The 8-byte words of a part's result for one reduction.
    pub fn slot_words(&self) -> usize {
        if self.pack_len == 2 { 2 } else { 1 }
    }

    /// `None` if the variant is wrong or poor for these rows. Clusters are the caller's to check.
    pub fn plan(&self, variant: Variant, device: &DeviceInfo) -> Option<RowPlan> {
        let on_chip = self.in_packs && !device.is_plain_cpu() && self.cols < 1 << 24;
        let plan = match variant {
            FEW if on_chip => self.narrow(device).or_else(|| self.few(device))?,
            FLAT if on_chip => self.flat(device)?,
            CLUSTER if on_chip => self.resident(self.cluster_blocks(device)?, device),
            RESIDENT if on_chip => self.resident(1, device),
            SPLIT => Some(self.streamed(true, device)).filter(|plan| plan.parts > 1)?,
            STREAMED => self.streamed(false, device),
            _ => return None,
        };
        (plan.shared_bytes + RESERVED_BYTES <= device.max_shared_bytes).then_some(plan)
    }

    fn with_slots(
        &self,
        team: usize,
        teams: usize,
        parts: usize,
        part_len: usize,
        slots: usize,
    ) -> RowPlan {
        // Each plane starts in the first bank.
        let slots = slots.next_multiple_of(8);
        let (shared_bytes, in_packs) = (self.planes * slots * PACK_BYTES, self.sides_are_aligned);
        let [team, teams, parts, plane] = [team, teams, parts, slots].map(|number| number as u32);
        RowPlan {
            team,
            teams,
            parts,
            plane,
            row_step: 1,
            turns: 1,
            part_len,
            shared_bytes,
            in_packs,
        }
    }

    /// For `FEW` in single elements.
    pub fn narrow(&self, device: &DeviceInfo) -> Option<RowPlan> {
        let (wave, team) = (device.wave_size as usize, self.cols.div_ceil(NARROW_ELEMENTS));
        let team = if team < wave { team.next_power_of_two() } else { team.next_multiple_of(wave) };
        let is_few = self.count.saturating_mul(team) <= device.multiprocessors as usize * 2048;
        let suits = match self.is_round {
            true => is_few && team < wave,
            false => is_few || (team <= 2 && !self.is_flat),
        };
        let fits = self.cols > 0
            && team <= NARROW_THREADS as usize
            && self.count * team < 1 << 31
            && self.step_evenly;
        (suits && fits).then(|| self.with_slots(team, (BLOCK_THREADS / team).max(1), 1, 0, 0))
    }

    fn few(&self, device: &DeviceInfo) -> Option<RowPlan> {
        let team = self.packs().next_multiple_of(device.wave_size as usize);
        let fits = (1..=1024).contains(&team)
            && self.count * team <= device.multiprocessors as usize * 1024;
        (self.is_round && self.step_evenly && fits).then(|| self.with_slots(team, 1, 1, 0, 0))
    }

    pub fn is_short(&self) -> bool {
        (1..=SHORT_COLS).contains(&self.cols)
    }

    fn flat(&self, device: &DeviceInfo) -> Option<RowPlan> {
        if !self.is_flat || self.is_round || self.packs() >= 128 {
            return None;
        }
        if self.is_short() {
            let most = SHORT_BLOCK_BYTES / PACK_BYTES * self.pack_len / (BLOCK_THREADS * self.cols);
            let resident = 2 * device.multiprocessors * device.max_threads_per_multiprocessor;
            let turns = (self.count / resident as usize).min(most).max(1);
            let packs = turns * BLOCK_THREADS * self.cols / self.pack_len;
            let plan = self.with_slots(1, BLOCK_THREADS, 1, packs, packs + SPARE_SLOTS);
            return Some(RowPlan { turns: turns as u32, ..plan });
        }
        let wave = device.wave_size as usize;
        // Lanes that share a row have bank conflicts, so each thread gets much of one.
        let team = self.cols.div_ceil(12 * self.pack_len).next_power_of_two();
        // Yet few rows are bound by latency, so they get as many threads as they can use.
        let spare = (device.multiprocessors as usize * 1024 / self.count.max(1)).min(self.packs());
        let team = team.max(1 << spare.clamp(1, wave / 2).ilog2());
        let teams = BLOCK_THREADS / team;
        let packs = teams * self.cols / self.pack_len;
        let steps = (0..=(teams * team / wave).ilog2()).map(|bits| 1 << bits);
        let row_step = steps.min_by_key(|&step| self.bank_conflicts(team, step))? as u32;
        Some(RowPlan { row_step, ..self.with_slots(team, teams, 1, packs, packs + SPARE_SLOTS) })
    }

    /// The most words that 32 lanes want from one bank, if their teams' rows are `row_step` apart.
    fn bank_conflicts(&self, team: usize, row_step: usize) -> u8 {
        let mut wanted = [0; 32];
        for lane in 0..32 {
            let element = lane / team * row_step * self.cols + lane % team * self.pack_len;
            let word = element * PACK_BYTES / self.pack_len / 4;
            wanted[word % 32] += 1;
        }
        wanted.into_iter().max().unwrap_or(0)
    }

    /// Enough blocks that several fit a multiprocessor, or that few rows use most of the device.
    fn cluster_blocks(&self, device: &DeviceInfo) -> Option<usize> {
        let packs = self.packs();
        let for_room = (self.planes * packs * PACK_BYTES).div_ceil(PART_BYTES);
        let for_spread = (device.multiprocessors as usize / self.count.max(1)).min(packs / 1024);
        let blocks = for_room.max(for_spread).next_power_of_two();
        Some(blocks.min(device.max_cluster_blocks as usize)).filter(|&blocks| blocks > 1)
    }

    fn resident(&self, parts: usize, device: &DeviceInfo) -> RowPlan {
        let (wave, part_len) = (device.wave_size as usize, self.packs().div_ceil(parts));
        // A thread's fixed costs are spread over this many packs. Shifting takes registers, which
        // leave room for fewer threads.
        let (packs_each, max_team) = match self.is_round {
            true => (if part_len < 256 { 4 } else { 8 }, MAX_THREADS),
            false => (10, MAX_THREADS / 2),
        };
        // Few rows are bound by latency, so they get as many threads as they can use.
        let threads = device.multiprocessors as usize * 1024;
        let packs_each = (self.count * self.packs() / threads).clamp(2, packs_each);
        // A team's access should be a whole cache line, or half of one if its shuffles cost more.
        // The odd elements at a row's ends should have a thread each.
        let min_team = match self.is_round {
            true => 1 << (part_len / 2).clamp(1, if self.reductions > 1 { 4 } else { 8 }).ilog2(),
            false => 4 * self.pack_len,
        };
        let team = part_len.div_ceil(packs_each).clamp(min_team, max_team);
        let team = if team < wave { team.next_power_of_two() } else { team.next_multiple_of(wave) };
        let teams = if parts == 1 { (BLOCK_THREADS / team).max(1) } else { 1 };
        // Room for either kernel, so that no address decides whether the rows fit.
        let slots = part_len.next_multiple_of(team).max(part_len + SPARE_SLOTS);
        self.with_slots(team, teams, parts, part_len, slots * teams)
    }

    fn streamed(&self, splits: bool, device: &DeviceInfo) -> RowPlan {
        let packs = self.packs();
        let resident = (device.multiprocessors * device.max_threads_per_multiprocessor) as usize;
        let (team, teams, enough_threads) = match self.are_columns {
            _ if device.is_plain_cpu() => (1, 1, planned_multiprocessors(device)),
            true => (1, BLOCK_THREADS, resident),
            false => {
                let most = if splits { BLOCK_THREADS } else { MAX_THREADS };
                let team = (packs / 2).next_power_of_two().min(most);
                (team, (BLOCK_THREADS / team).max(1), resident)
            }
        };
        let most = (packs / (MIN_PART_PACKS * self.slot_words()).max(2 * team)).min(1024);
        let parts = (enough_threads / (self.count.max(1) * team)).min(most);
        // Long parts are cut further, so that the last blocks do not leave the device idle for long.
        let finer = if self.are_columns || device.is_plain_cpu() {
            0
        } else {
            (4 * parts).min(packs / (16 * team))
        };
        let parts = if splits { parts.max(finer.min(most)) } else { 1 };
        let part_len = packs.div_ceil(parts.max(1));
        RowPlan { in_packs: self.in_packs, ..self.with_slots(team, teams, parts, part_len, 0) }
    }
}
