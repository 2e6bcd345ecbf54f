//! The bytes that a view's elements fill, as runs with no gaps.

use std::ops::Range;

use smallvec::SmallVec;

use super::Region;
use crate::layout::MAX_RANK;

/// Runs of one length, at every combination of some steps from the first.
pub(super) struct Runs {
    first: Range<usize>,
    /// Each axis as its step in bytes and its length, the shortest step first.
    axes: SmallVec<[(usize, usize); MAX_RANK]>,
}

impl Runs {
    /// The region is not empty.
    pub fn of(region: &Region<'_>) -> Self {
        let (layout, size, start) = (region.layout(), region.element_size, region.bytes().start);
        let moving = layout.axes().filter(|&(len, _)| len > 1);
        let mut axes: SmallVec<_> =
            moving.map(|(len, stride)| (stride.unsigned_abs() * size, len)).collect();
        axes.sort_unstable();
        let mut bytes = size;
        while let Some(&(step, len)) = axes.first().filter(|(step, _)| *step <= bytes) {
            bytes += step * (len - 1);
            axes.remove(0);
        }
        Self { first: start..start + bytes, axes }
    }

    pub fn have_gaps(&self) -> bool {
        !self.axes.is_empty()
    }

    pub fn for_each(&self, mut visit: impl FnMut(Range<usize>)) {
        for mut number in 0..self.axes.iter().map(|(_, len)| len).product() {
            let mut offset = 0;
            for (step, len) in &self.axes {
                offset += number % len * step;
                number /= len;
            }
            visit(self.first.start + offset..self.first.end + offset);
        }
    }
}
