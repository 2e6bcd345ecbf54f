//! The lines of a case along its option `axis`. Without one, the shape is one line.

use anyhow::{Result, ensure};

use crate::case::Case;
use crate::data::Number;
use crate::peers::torch::{Mode, Program};

/// The shape as the axes before the chosen one, that one, and those after.
#[derive(Clone, Copy)]
pub struct Lanes(pub [usize; 3]);

impl Lanes {
    pub fn of(case: &Case) -> Result<Self> {
        let Some([axis]) = case.values("axis")? else { return Ok(Self([1, case.elements(), 1])) };
        ensure!(axis < case.shape.len(), "the shape has no axis {axis}");
        let (before, after) = (&case.shape[..axis], &case.shape[axis + 1..]);
        Ok(Self([before.iter().product(), case.shape[axis], after.iter().product()]))
    }

    pub fn elements(self) -> usize {
        self.0.iter().product()
    }

    pub fn count(self) -> usize {
        self.0[0] * self.0[2]
    }

    /// The place of a lane's `i`th element.
    pub fn place(self, lane: usize, i: usize) -> usize {
        let [_, len, after] = self.0;
        (lane / after * len + i) * after + lane % after
    }

    pub fn places(self, lane: usize) -> impl Iterator<Item = usize> {
        (0..self.0[1]).map(move |i| self.place(lane, i))
    }

    /// `call` gets the axis. No other has length 1, which could keep PyTorch from its best kernel.
    pub fn torch<T: Number>(self, call: impl Fn(usize) -> String) -> Program {
        let [before, len, after] = self.0;
        let shape = [(before > 1).then_some(before), Some(len), (after > 1).then_some(after)];
        Program::new(call(usize::from(before > 1)), &[Mode::Eager])
            .input::<T>("x", Vec::from_iter(shape.into_iter().flatten()))
    }
}
