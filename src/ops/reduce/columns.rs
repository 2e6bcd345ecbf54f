//! Blocks for lines that lie side by side: across are groups of lines, and down are their rows.

use crate::Region;
use crate::ops::axes::{Axes, Axis, planned_multiprocessors};
use crate::prelude::*;

pub const BLOCK_THREADS: usize = 256;
/// CUDA's limit along z.
const MAX_DEPTH: usize = 64;

/// How the lines are cut into the groups of `tilekit::Columns`, and those into blocks.
#[derive(Clone, Copy, Default, KernelArgs)]
pub struct ColumnPlan {
    pub groups: usize,
    /// Along the last axis.
    groups_across: usize,
    pub blocks_across: usize,
    /// It sets no order of a sum, so it alone may depend on an address.
    in_packs: bool,
}

impl ColumnPlan {
    /// `others` has an axis, and there is a region for each operand that is walked.
    pub fn new<const N: usize>(
        line: Axis<N>,
        others: &Axes<N>,
        pack_len: usize,
        regions: &[Region<'_>],
    ) -> Self {
        let (across, mut rest) = others.clone().split_off_last();
        let groups_across = across.len.div_ceil(pack_len);
        let groups = rest.count() * groups_across;
        rest.0.push(line);
        let lies_in_packs = |(operand, region): (usize, &Region<'_>)| {
            across.strides[operand] == 1
                && rest.step_in_packs(operand, pack_len)
                && region.misalignment().is_multiple_of(pack_len * region.element_size())
        };
        let in_packs =
            across.len.is_multiple_of(pack_len) && regions.iter().enumerate().all(lies_in_packs);
        Self { groups, groups_across, blocks_across: 0, in_packs }
    }

    /// The threads that fill the device.
    pub fn enough_threads(device: &DeviceInfo) -> usize {
        planned_multiprocessors(device) * if device.is_plain_cpu() { 4 } else { 1024 }
    }

    /// Sets the block, whose height is a power of two up to `lanes`. It is `narrowest` across where
    /// that makes it taller.
    pub fn in_blocks(
        mut self,
        lanes: usize,
        narrowest: usize,
        device: &DeviceInfo,
    ) -> (Self, Dim3) {
        // A CPU's barriers are slow.
        let most =
            if device.is_plain_cpu() { 1 } else { BLOCK_THREADS / narrowest.min(self.groups) };
        let height = 1 << lanes.min(most).max(1).ilog2();
        self.blocks_across = self.groups.div_ceil(BLOCK_THREADS / height);
        let width = if self.blocks_across > 4 {
            BLOCK_THREADS / height
        } else {
            self.groups.div_ceil(self.blocks_across)
        };
        (self, Dim3::xy(width as u32, height as u32))
    }

    /// The same for matrices with short rows that follow each other. A block takes whole rows along x,
    /// and several matrices along z, so that neighbouring threads read neighbours.
    pub fn in_slabs(mut self, lanes: usize) -> (Self, Dim3) {
        let width = self.groups_across;
        let height = 1 << lanes.min(BLOCK_THREADS / width).max(2).ilog2();
        let depth = (BLOCK_THREADS / (width * height)).min(MAX_DEPTH).min(self.groups / width);
        self.blocks_across = self.groups.div_ceil(width * depth);
        (self, Dim3::xyz(width as u32, height as u32, depth as u32))
    }
}
