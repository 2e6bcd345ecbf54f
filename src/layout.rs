//! Shapes and strides.

use std::fmt;

use crate::error::{Error, Result};

/// The most axes that a view can have.
pub const MAX_RANK: usize = 8;

/// Where a view's elements lie, counted in elements from the one at index zero.
///
/// The element count and every offset fit an `isize`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Layout {
    /// One axis with no gaps.
    pub fn line(len: usize) -> Self {
        let mut layout = Self { rank: 1, shape: [1; MAX_RANK], strides: [0; MAX_RANK] };
        (layout.shape[0], layout.strides[0]) = (len, 1);
        layout
    }

    /// Row-major with no gaps.
    pub(crate) fn packed(shape: &[usize]) -> Result<Self> {
        let mut layout = Self::unstrided(shape)?;
        let mut stride = 1;
        for axis in (0..shape.len()).rev() {
            layout.strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Ok(layout)
    }

    /// With a stride for each axis, of any sign.
    pub fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        let mut layout = Self::unstrided(shape)?;
        if strides.len() != shape.len() {
            let problem =
                format!("is {strides:?}, but the shape {shape:?} needs one for each axis");
            return Err(Error::invalid_argument("strides", problem));
        }
        layout.strides[..shape.len()].copy_from_slice(strides);
        let reach = layout.axes().try_fold(0isize, |reach, (len, stride)| {
            reach.checked_add(stride.checked_abs()?.checked_mul(len.max(1) as isize - 1)?)
        });
        if reach.is_none() {
            let problem = format!("is {strides:?}; with the shape {shape:?} offsets overflow");
            return Err(Error::invalid_argument("strides", problem));
        }
        Ok(layout)
    }

    /// As [`strided`](Self::strided). Other libraries give any stride to an axis that takes no step,
    /// so such an axis gets its row-major one, which the ops' fast paths look for.
    pub(crate) fn of_foreign(shape: &[usize], strides: &[isize]) -> Result<Self> {
        let mut layout = Self::packed(shape)?;
        if layout.len() != 0 {
            let moving = (0..layout.rank).filter(|&axis| shape[axis] > 1);
            moving.for_each(|axis| layout.strides[axis] = strides[axis]);
        }
        Self::strided(shape, layout.strides())
    }

    fn unstrided(shape: &[usize]) -> Result<Self> {
        if shape.len() > MAX_RANK {
            let problem = format!("has {} axes; the limit is {MAX_RANK}", shape.len());
            return Err(Error::invalid_argument("shape", problem));
        }
        let count = shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len.max(1)));
        if count.is_none_or(|count| count > isize::MAX as usize) {
            let problem = format!("is {shape:?}, which has more than {} elements", isize::MAX);
            return Err(Error::invalid_argument("shape", problem));
        }
        let mut layout = Self { rank: shape.len(), shape: [1; MAX_RANK], strides: [0; MAX_RANK] };
        layout.shape[..shape.len()].copy_from_slice(shape);
        Ok(layout)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The step along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// Each axis as its length and stride.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + '_ {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    pub(crate) fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// The offsets from the lowest element to one past the highest; empty if there are none.
    pub(crate) fn span(&self) -> std::ops::Range<isize> {
        if self.len() == 0 {
            return 0..0;
        }
        let (low, high) = self.axes().fold((0, 0), |(low, high), (len, stride)| {
            let reach = (len as isize - 1) * stride;
            (low + reach.min(0), high + reach.max(0))
        });
        low..high.saturating_add(1)
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub(crate) fn is_packed(&self) -> bool {
        let mut expected = 1;
        self.len() == 0
            || self.axes().rev().all(|(len, stride)| {
                let fits = len == 1 || stride == expected;
                expected *= len as isize;
                fits
            })
    }

    /// Whether two indices might name one element. A layout is cleared when each stride steps over
    /// all that the smaller ones reach, as in any slice or permutation of a packed array.
    pub(crate) fn may_overlap(&self) -> bool {
        let mut axes: [(usize, usize); MAX_RANK] =
            std::array::from_fn(|axis| (self.strides[axis].unsigned_abs(), self.shape[axis]));
        axes.sort_unstable();
        let mut reach = 0;
        self.len() != 0
            && axes.iter().filter(|(_, len)| *len > 1).any(|&(stride, len)| {
                let overlaps = stride <= reach;
                reach += stride * (len - 1);
                overlaps
            })
    }

    /// Refuses the layout as an output's. `verb` leads from the argument's name to the strides.
    pub(crate) fn check_distinct(&self, argument: &str, verb: &str) -> Result<()> {
        if !self.may_overlap() {
            return Ok(());
        }
        let problem = format!(
            "{verb} {:?}, so the axes of {self} overlap or interleave, which an output's may not",
            self.strides()
        );
        Err(Error::invalid_argument(argument, problem))
    }

    /// The same elements in the same order, in the shape of a packed layout of as many, if strides
    /// can say that.
    pub(crate) fn reshaped(&self, mut packed: Self) -> Option<Self> {
        if self.is_packed() {
            return Some(packed);
        }
        let mut old = self.axes().rev().filter(|&(len, _)| len > 1);
        // What is left of the old axes that have been taken: `left` elements, `step` apart.
        let (mut left, mut step) = (1usize, 1isize);
        for axis in (0..packed.rank).rev().filter(|&axis| packed.shape[axis] > 1) {
            let len = packed.shape[axis];
            while !left.is_multiple_of(len) {
                let (more, stride) = old.next()?;
                if left > 1 && step.checked_mul(left as isize) != Some(stride) {
                    return None;
                }
                (left, step) = (left * more, if left == 1 { stride } else { step });
            }
            packed.strides[axis] = step;
            // It can wrap only if nothing is left, and then it is not used.
            (left, step) = (left / len, step.wrapping_mul(len as isize));
        }
        Some(packed)
    }

    /// Swaps the last two axes; with fewer than two there is nothing to swap.
    pub fn transposed(mut self) -> Self {
        if self.rank >= 2 {
            self.shape.swap(self.rank - 2, self.rank - 1);
            self.strides.swap(self.rank - 2, self.rank - 1);
        }
        self
    }

    pub(crate) fn permuted(&self, order: &[usize]) -> Result<Self> {
        if order.len() != self.rank || !(0..self.rank).all(|axis| order.contains(&axis)) {
            let problem = format!("is {order:?}, but must name each of {} axes once", self.rank);
            return Err(Error::invalid_argument("order", problem));
        }
        let mut layout = *self;
        for (to, &from) in order.iter().enumerate() {
            (layout.shape[to], layout.strides[to]) = (self.shape[from], self.strides[from]);
        }
        Ok(layout)
    }

    /// The length of an axis that a caller named.
    pub(crate) fn axis_len(&self, axis: usize) -> Result<usize> {
        self.shape().get(axis).copied().ok_or_else(|| {
            let problem = format!("is {axis}, but the view has {} axes", self.rank);
            Error::invalid_argument("axis", problem)
        })
    }

    /// Keeps a checked range of one axis. Also gives the offset of the new index zero.
    pub(crate) fn narrowed(mut self, axis: usize, range: std::ops::Range<usize>) -> (isize, Self) {
        self.shape[axis] = range.len();
        (if self.len() == 0 { 0 } else { range.start as isize * self.strides[axis] }, self)
    }

    /// Reverses one axis. Also gives the offset of the new index zero.
    pub(crate) fn flipped(mut self, axis: usize) -> Result<(isize, Self)> {
        let last = self.axis_len(axis)? as isize - 1;
        let offset = if self.len() == 0 { 0 } else { last * self.strides[axis] };
        self.strides[axis] = -self.strides[axis];
        Ok((offset, self))
    }

    /// Repeats axes of length 1, and adds leading ones, by NumPy's rule.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mut layout = Self::unstrided(shape)?;
        let refusal = || {
            let problem = format!("is {shape:?}, which {:?} does not broadcast to", self.shape());
            Error::invalid_argument("shape", problem)
        };
        let added = shape.len().checked_sub(self.rank).ok_or_else(refusal)?;
        for (axis, (len, stride)) in (added..).zip(self.axes()) {
            match len {
                _ if len == shape[axis] => layout.strides[axis] = stride,
                1 => {}
                _ => return Err(refusal()),
            }
        }
        Ok(layout)
    }
}

/// Prints the shape as `128 × 64`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.shape().split_first() else {
            return f.write_str("a scalar");
        };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|len| write!(f, " × {len}"))
    }
}
