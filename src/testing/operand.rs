//! One operand's buffer: its elements, the guards around and between them, and their check.

use std::any::Any;
use std::ops::Range;

use super::Item;
use super::array::for_each_index;
use super::expected::{Expected, Rule};
use super::format::{marker, same_bits};
use super::placement::Placed;
use crate::error::Result;
use crate::runtime::{Buffer, Stream};

/// On each side. It is also what allocations are aligned to, so an offset of 0 is aligned.
const GUARD_BYTES: usize = 256;

/// How many of an input's elements a report shows.
const SHOWN: usize = 12;

/// An operand of any element type. The boxes hold a [`Buffer`] of that type.
pub(super) trait Operand {
    fn upload(&self, stream: &Stream) -> Result<Box<dyn Any>>;
    /// What is wrong with the buffer after a launch.
    fn fault(&self, stream: &Stream, buffer: &dyn Any) -> Result<Option<String>>;
    fn has_output_elements(&self) -> bool;
    fn describe(&self) -> String;
}

pub(super) struct Guarded<T> {
    pub name: String,
    pub placed: Placed,
    /// From the lowest element to the highest.
    pub span: Range<usize>,
    /// The whole buffer before a launch.
    before: Vec<T>,
    /// Of each element in the buffer, in row-major order.
    positions: Vec<usize>,
    /// `None` for an input.
    expected: Option<Vec<Expected<T>>>,
    poisoned: bool,
}

impl<T: Item> Guarded<T> {
    /// `number` is its place among the case's operands. Without `initial` it is poisoned.
    pub fn new(
        name: &str,
        number: usize,
        placed: Placed,
        initial: Option<&[T]>,
        expected: Option<Vec<Expected<T>>>,
    ) -> Self {
        let guard = GUARD_BYTES >> size_of::<T>().trailing_zeros().min(GUARD_BYTES.ilog2());
        let start = guard + placed.offset;
        let mut positions = placed.positions();
        positions.iter_mut().for_each(|position| *position += start);
        let span = start..positions.iter().max().map_or(start, |last| last + 1);
        let mut before = vec![marker(2 * number); span.end + guard];
        let poison = marker(2 * number + 1);
        for (i, &position) in positions.iter().enumerate() {
            before[position] = match (initial, &expected) {
                (Some(initial), _) => initial[i],
                // The poison gives way where it would be right, as a NaN or any integer may be.
                (None, Some(expected)) if is_right_anyway(expected[i], poison) => T::zeroed(),
                (None, _) => poison,
            };
        }
        let poisoned = initial.is_none();
        Self { name: name.into(), placed, span, before, positions, expected, poisoned }
    }

    /// The elements in row-major order. Where an input is broadcast, they repeat.
    pub fn elements(&self) -> impl Iterator<Item = T> {
        self.positions.iter().map(|&position| self.before[position])
    }

    /// `y[2, 5]`.
    fn element_name(&self, row_major: usize) -> String {
        let (mut text, mut count) = (String::new(), 0);
        for_each_index(&self.placed.shape, &mut |index| {
            if count == row_major {
                text = format!("{}{index:?}", self.name);
            }
            count += 1;
        });
        text
    }

    fn wrong_element(&self, after: &[T], expected: &[Expected<T>]) -> Option<String> {
        let mut wrong = (0..expected.len()).filter(|&i| {
            let position = self.positions[i];
            !expected[i].accepts(after[position], self.before[position])
        });
        let first = wrong.next()?;
        let position = self.positions[first];
        let found = match self.poisoned && same_bits(after[position], self.before[position]) {
            true => "was never written, or was made from what it held".into(),
            false => format!("is {:?}", after[position]),
        };
        Some(format!(
            "`{}` {found}; it should be {} ({} of {} elements wrong)",
            self.element_name(first),
            expected[first].describe(self.before[position]),
            1 + wrong.count(),
            expected.len()
        ))
    }

    /// `after` has had the elements that may change put back.
    fn stray_write(&self, after: &[T]) -> Option<String> {
        if bytemuck::cast_slice::<T, u8>(after) == bytemuck::cast_slice::<T, u8>(&self.before) {
            return None;
        }
        let at = (0..after.len()).find(|&at| !same_bits(after[at], self.before[at]))?;
        let (name, Range { start, end }) = (&self.name, self.span.clone());
        let place = match self.positions.iter().position(|&position| position == at) {
            Some(element) => format!("to the input `{}`", self.element_name(element)),
            None if at < start => format!("{} before the start of `{name}`", start - at),
            None if at >= end => format!("{} past the last element of `{name}`", at - end + 1),
            None => format!("in a gap of `{name}`, {} past its start", at - start),
        };
        Some(format!("{:?} was written {place}", after[at]))
    }
}

fn is_right_anyway<T: Item>(expected: Expected<T>, poison: T) -> bool {
    !matches!(expected.0, Rule::Untouched) && expected.accepts(poison, poison)
}

impl<T: Item> Operand for Guarded<T> {
    fn upload(&self, stream: &Stream) -> Result<Box<dyn Any>> {
        Ok(Box::new(stream.upload(&self.before)?))
    }

    fn fault(&self, stream: &Stream, buffer: &dyn Any) -> Result<Option<String>> {
        let buffer: &Buffer<T> = buffer.downcast_ref().expect("`upload` made it");
        let mut after = stream.download(buffer)?;
        let mut wrong = None;
        if let Some(expected) = &self.expected {
            wrong = self.wrong_element(&after, expected);
            self.positions.iter().for_each(|&position| after[position] = self.before[position]);
        }
        Ok(self.stray_write(&after).or(wrong))
    }

    fn has_output_elements(&self) -> bool {
        self.expected.is_some() && !self.positions.is_empty()
    }

    fn describe(&self) -> String {
        let Placed { shape, strides, offset } = &self.placed;
        let mut text = format!(
            "{}: {} {shape:?}, strides {strides:?}, offset {offset}",
            self.name,
            std::any::type_name::<T>().rsplit("::").next().unwrap_or_default()
        );
        if !self.poisoned {
            let more = if self.positions.len() > SHOWN { " …" } else { "" };
            text +=
                &format!(", holding {:?}{more}", self.elements().take(SHOWN).collect::<Vec<_>>());
        }
        text
    }
}
