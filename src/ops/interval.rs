//! A range of elements that a caller gave.

use std::ops::{Bound, RangeBounds};

use crate::prelude::*;

#[derive(Debug, Clone, Copy, OpArgs)]
pub struct Interval<T: Element> {
    /// Each end, unless it is open, and whether it is in the range.
    start: Option<(T, bool)>,
    end: Option<(T, bool)>,
}

impl<T: Element> Interval<T> {
    pub fn new(range: impl RangeBounds<T>) -> Self {
        let end = |bound: Bound<&T>| match bound {
            Bound::Included(&end) => Some((end, true)),
            Bound::Excluded(&end) => Some((end, false)),
            Bound::Unbounded => None,
        };
        Self { start: end(range.start_bound()), end: end(range.end_bound()) }
    }

    /// Of integers: the least and the greatest.
    pub fn integers(&self) -> Result<[i128; 2]> {
        let count = 1i128 << (8 * size_of::<T>());
        let least = if T::TYPE.is_signed() { -count / 2 } else { 0 };
        let inward = |end: Option<(T, bool)>, step: i128| {
            end.and_then(|(end, is_in)| Some(end.to_i128()? + if is_in { 0 } else { step }))
        };
        let ends = [
            inward(self.start, 1).unwrap_or(least),
            inward(self.end, -1).unwrap_or(least + count - 1),
        ];
        if ends[0] <= ends[1] { Ok(ends) } else { Err(self.refusal("it must not be empty")) }
    }

    /// Of floats: both ends, and whether the last is in the range.
    pub fn floats(&self) -> Result<([T; 2], bool)> {
        let is_finite = |end: T| end.to_f64().is_some_and(f64::is_finite);
        match (self.start, self.end) {
            (Some((start, true)), Some((end, is_in)))
                if is_finite(start) && is_finite(end) && start < end =>
            {
                Ok(([start, end], is_in))
            }
            _ => Err(self.refusal("it must have a finite start, and a finite end above that")),
        }
    }

    fn refusal(&self, rule: &str) -> Error {
        let [start, end] =
            [self.start, self.end].map(|end| end.map_or(String::new(), |(end, _)| end.to_string()));
        let dots = if matches!(self.end, Some((_, true))) { "..=" } else { ".." };
        Error::invalid_argument("range", format!("is {start}{dots}{end}; {rule}"))
    }
}
