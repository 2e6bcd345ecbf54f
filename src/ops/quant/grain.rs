//! Which elements of a matrix share a scale.

use crate::prelude::*;

/// The elements of a matrix that share one scale. Axes before the last two count among the rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, OpArgs)]
pub enum Grain {
    /// All of them.
    Tensor,
    /// Each row's.
    Row,
    /// Each column's.
    Column,
    /// Each block of so many rows and columns. Those at the edges may be smaller.
    Block(usize, usize),
}

impl Grain {
    /// The shape of the scales of a matrix.
    pub fn shape(self, [rows, cols]: [usize; 2]) -> [usize; 2] {
        match self {
            Self::Tensor => [1, 1],
            Self::Row => [rows, 1],
            Self::Column => [1, cols],
            Self::Block(down, across) => [rows.div_ceil(down.max(1)), cols.div_ceil(across.max(1))],
        }
    }

    /// A block's rows and columns, within a matrix that is not empty.
    pub(super) fn block(self, [rows, cols]: [usize; 2]) -> [usize; 2] {
        match self {
            Self::Tensor => [rows, cols],
            Self::Row => [1, cols],
            Self::Column => [rows, 1],
            Self::Block(down, across) => [down.min(rows), across.min(cols)],
        }
    }

    /// Refuses scales that are not those of so many matrices. Axes of length 1 do not count, and one
    /// axis may hold them all.
    pub(super) fn check(
        self,
        (name, given): (&str, &[usize]),
        matrices: usize,
        matrix: [usize; 2],
    ) -> Result<[usize; 3]> {
        if matches!(self, Self::Block(0, _) | Self::Block(_, 0)) {
            return Err(Error::invalid_argument(name, format!("is for {self:?}, which is empty")));
        }
        let [rows, cols] = self.shape(matrix);
        let wanted = [matrices, rows, cols];
        let is_long = |len: &&usize| **len != 1;
        let count = wanted.into_iter().fold(1, usize::saturating_mul);
        if given == [count] || given.iter().filter(is_long).eq(wanted.iter().filter(is_long)) {
            return Ok(wanted);
        }
        let (wanted, each) =
            if matrices == 1 { (&wanted[1..], "a") } else { (&wanted[..], "each") };
        let problem = format!(
            "is {given:?}; for {each} matrix of {matrix:?} by {self:?}, it must be {wanted:?}"
        );
        Err(Error::invalid_argument(name, problem))
    }
}

/// A view's rows, through all axes but the last, and its columns.
pub(super) fn as_matrix(name: &str, shape: &[usize]) -> Result<[usize; 2]> {
    let lacks = || Error::invalid_argument(name, "has no axes; it needs at least one");
    let (&cols, rest) = shape.split_last().ok_or_else(lacks)?;
    Ok([rest.iter().product(), cols])
}
