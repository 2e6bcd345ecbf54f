//! The device memory that some work uses, byte by byte.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::allocation::Allocation;

/// What is used of one allocation.
struct Claim {
    allocation: Arc<Allocation>,
    writes: bool,
    /// Each range of addresses, and whether it is written.
    ranges: FxHashSet<(Range<usize>, bool)>,
}

/// Ranges of memory that are read or written. It keeps their allocations alive.
#[derive(Default)]
pub(super) struct Claims(FxHashMap<usize, Claim>);

fn key(allocation: &Arc<Allocation>) -> usize {
    Arc::as_ptr(allocation).addr()
}

impl Claims {
    pub fn add(&mut self, allocation: &Arc<Allocation>, range: Range<usize>, writes: bool) {
        let claim = self.0.entry(key(allocation)).or_insert_with(|| Claim {
            allocation: allocation.clone(),
            writes,
            ranges: FxHashSet::default(),
        });
        claim.writes |= writes;
        claim.ranges.insert((range, writes));
    }

    /// Each allocation, and whether any of it is written.
    #[inline]
    pub fn allocations(&self) -> impl Iterator<Item = (&Arc<Allocation>, bool)> {
        self.0.values().map(|claim| (&claim.allocation, claim.writes))
    }

    pub fn ranges(&self) -> impl Iterator<Item = (&Arc<Allocation>, Range<usize>, bool)> {
        self.0.values().flat_map(|claim| {
            claim.ranges.iter().map(|(range, writes)| (&claim.allocation, range.clone(), *writes))
        })
    }

    /// Whether a use shares a byte with one of these, and either of the two writes.
    pub fn conflict(
        &self,
        allocation: &Arc<Allocation>,
        range: &Range<usize>,
        writes: bool,
    ) -> bool {
        self.0.get(&key(allocation)).is_some_and(|claim| {
            (claim.ranges.iter()).any(|(claimed, written)| {
                (writes || *written) && claimed.start.max(range.start) < claimed.end.min(range.end)
            })
        })
    }
}
