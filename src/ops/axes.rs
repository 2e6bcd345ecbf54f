//! Putting the axes of an op's operands in the order, and the number, that suit a kernel.

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::layout::{Layout, MAX_RANK};
use crate::prelude::*;

/// One axis of `N` operands of one shape.
#[derive(Debug, Clone, Copy)]
pub(super) struct Axis<const N: usize> {
    pub len: usize,
    pub strides: [isize; N],
}

/// Axes that `N` operands walk together, the slowest first.
#[derive(Debug, Clone)]
pub(super) struct Axes<const N: usize>(pub SmallVec<[Axis<N>; MAX_RANK + 1]>);

impl<const N: usize> Axes<N> {
    /// An operand that is absent has no strides, and stands still.
    pub fn new(shape: &[usize], strides: [&[isize]; N]) -> Self {
        let axis =
            |(axis, &len)| Axis { len, strides: strides.map(|it| *it.get(axis).unwrap_or(&0)) };
        Self(shape.iter().enumerate().map(axis).collect())
    }

    /// Drops axes of length 1, and joins neighbours over which every operand runs on without a
    /// gap. The order in which the elements are visited stays the same.
    pub fn merged(self) -> Self {
        let mut merged = SmallVec::<[Axis<N>; MAX_RANK + 1]>::new();
        for inner in self.0.into_iter().filter(|axis| axis.len != 1) {
            let after = inner.strides.map(|stride| stride.checked_mul(inner.len as isize));
            match merged.last_mut() {
                Some(outer) if outer.strides.map(Some) == after => {
                    *outer = Axis { len: outer.len * inner.len, ..inner };
                }
                _ => merged.push(inner),
            }
        }
        Self(merged)
    }

    /// Adds leading axes of length 1, up to this many.
    pub fn padded(mut self, rank: usize) -> Self {
        while self.0.len() < rank {
            self.0.insert(0, Axis { len: 1, strides: [0; N] });
        }
        self
    }

    /// The number of combinations.
    pub fn count(&self) -> usize {
        self.0.iter().map(|axis| axis.len).product()
    }

    fn layout(&self, operand: usize) -> Result<Layout> {
        let shape: SmallVec<[_; MAX_RANK]> = self.0.iter().map(|axis| axis.len).collect();
        let strides: SmallVec<[_; MAX_RANK]> =
            self.0.iter().map(|it| it.strides[operand]).collect();
        Layout::strided(&shape, &strides)
    }

    /// The view that gave the strides of this operand, with these axes.
    pub fn view<'a, T: Pod>(&self, operand: usize, view: View<'a, T>) -> Result<View<'a, T>> {
        view.rearranged(self.layout(operand)?)
    }

    /// As [`view`](Self::view).
    pub fn view_mut<'a, T: Pod>(
        &self,
        operand: usize,
        view: ViewMut<'a, T>,
    ) -> Result<ViewMut<'a, T>> {
        view.rearranged(self.layout(operand)?)
    }
}

/// Refuses the first of two named shapes unless they are equal.
pub(super) fn check_same_shape(argument: (&str, &[usize]), other: (&str, &[usize])) -> Result<()> {
    let ((name, shape), (other, expected)) = (argument, other);
    if shape == expected {
        return Ok(());
    }
    let problem = format!("is {shape:?} and `{other}` is {expected:?}; the shapes must match");
    Err(Error::invalid_argument(name, problem))
}
