//! The memory of a checked device that nothing has written since it was allocated.

use std::ops::Range;

use parking_lot::Mutex;
use rangemap::RangeSet;

/// Holds nothing on the plain device.
pub struct Unwritten(Option<Mutex<RangeSet<usize>>>);

impl Unwritten {
    pub fn new(checked: bool) -> Self {
        Self(checked.then(Mutex::default))
    }

    pub fn insert(&self, range: Range<usize>) {
        if let Some(ranges) = self.0.as_ref().filter(|_| !range.is_empty()) {
            ranges.lock().insert(range);
        }
    }

    pub fn remove(&self, range: Range<usize>) {
        if let Some(ranges) = self.0.as_ref().filter(|_| !range.is_empty()) {
            ranges.lock().remove(range);
        }
    }

    /// The unwritten ranges that meet any of these, by address.
    pub fn within(&self, spans: impl Iterator<Item = Range<usize>>) -> RangeSet<usize> {
        let mut found = RangeSet::new();
        if let Some(ranges) = &self.0 {
            let ranges = ranges.lock();
            spans.for_each(|span| found.extend(ranges.overlapping(span).cloned()));
        }
        found
    }
}
