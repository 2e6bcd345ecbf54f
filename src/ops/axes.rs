//! Putting the axes of an op's operands in the order, and the number, that suit a kernel.

use smallvec::SmallVec;

use crate::DeviceCopy;
use crate::prelude::*;
use crate::{Layout, MAX_RANK};

/// One axis of `N` operands of one shape.
#[derive(Debug, Clone, Copy)]
pub struct Axis<const N: usize> {
    pub len: usize,
    pub strides: [isize; N],
}

/// Axes that `N` operands walk together, the slowest first.
#[derive(Debug, Clone)]
pub struct Axes<const N: usize>(pub SmallVec<[Axis<N>; MAX_RANK + 1]>);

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

    /// In the order of one operand's memory, so that neighbouring indices are near each other.
    pub fn sorted_by(mut self, operand: usize) -> Self {
        self.0.sort_by_key(|axis| std::cmp::Reverse(axis.strides[operand].unsigned_abs()));
        self
    }

    /// Takes one axis out, as the line that a kernel works along.
    pub fn split_off(mut self, axis: usize) -> (Axis<N>, Self) {
        (self.0.remove(axis), self)
    }

    /// Takes out the fastest axis.
    pub fn split_off_last(self) -> (Axis<N>, Self) {
        let padded = self.padded(1);
        let last = padded.0.len() - 1;
        padded.split_off(last)
    }

    /// With a line before them, which is where `tilekit::line` looks for it.
    pub fn after(mut self, line: Axis<N>) -> Self {
        self.0.insert(0, line);
        self
    }

    /// Whether an operand's lines lie side by side, so that a thread for each has dense accesses.
    pub fn are_columns(&self, line: Axis<N>, operand: usize) -> bool {
        let step = |axis: &Axis<N>| axis.strides[operand].unsigned_abs();
        step(&line) > 1
            && self.0.last().is_some_and(|next| next.len >= 8 && step(next) < step(&line))
    }

    /// Whether every step of an operand's is a whole number of packs.
    pub fn step_in_packs(&self, operand: usize, pack_len: usize) -> bool {
        self.0.iter().all(|axis| axis.strides[operand].unsigned_abs().is_multiple_of(pack_len))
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

    pub(super) fn layout(&self, operand: usize) -> Result<Layout> {
        let shape: SmallVec<[_; MAX_RANK]> = self.0.iter().map(|axis| axis.len).collect();
        let strides: SmallVec<[_; MAX_RANK]> =
            self.0.iter().map(|it| it.strides[operand]).collect();
        Layout::strided(&shape, &strides)
    }

    /// The view that gave the strides of this operand, with these axes.
    pub fn view<'a, T: DeviceCopy>(
        &self,
        operand: usize,
        view: View<'a, T>,
    ) -> Result<View<'a, T>> {
        // SAFETY: axes are only reordered and joined, so they still name that view's elements.
        unsafe { view.rearranged(self.layout(operand)?) }
    }

    /// As [`view`](Self::view).
    pub fn view_mut<'a, T: DeviceCopy>(
        &self,
        operand: usize,
        view: ViewMut<'a, T>,
    ) -> Result<ViewMut<'a, T>> {
        // SAFETY: as above, and each as often as before.
        unsafe { view.rearranged(self.layout(operand)?) }
    }
}

/// The multiprocessors to deal a sum's parts to. The parts set the order of its additions, so the
/// plain CPU device has one figure whatever the host's cores are.
pub(super) fn planned_multiprocessors(device: &DeviceInfo) -> usize {
    if device.is_plain_cpu() { 32 } else { device.multiprocessors as usize }
}

/// The bytes that a thread moves at a time.
pub const PACK_BYTES: usize = 16;

/// The carveout of kernels that load straight into registers. They have the same, as a change of it ends their overlap.
#[cfg(any(feature = "gemm", feature = "attention"))]
pub const DIRECT_CARVEOUT: Option<usize> = Some(96 << 10);

/// The packs that cover a line, if they start where memory is aligned and the line may not.
pub(super) fn packs_covering(len: usize, pack_len: usize, is_aligned: bool) -> usize {
    (len + if is_aligned { 0 } else { pack_len - 1 }).div_ceil(pack_len)
}
