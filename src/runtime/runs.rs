//! The bytes that a view has borrowed, as runs with no gaps.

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
        if !region.shares_gaps {
            return Self { first: region.bytes(), axes: SmallVec::new() };
        }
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
        walk(&self.axes, self.first.start, &mut |start| visit(start..start + self.first.len()));
    }
}

fn walk(axes: &[(usize, usize)], start: usize, visit: &mut impl FnMut(usize)) {
    match *axes {
        [] => visit(start),
        [(step, len)] => (0..len).for_each(|index| visit(start + index * step)),
        [ref inner @ .., (step, len)] => {
            (0..len).for_each(|index| walk(inner, start + index * step, visit))
        }
    }
}
