//! The axes that a reduction is over.

use crate::MAX_RANK;
use crate::ops::checks::checked_axis;
use crate::prelude::*;

/// As a caller named them, which is checked at the launch.
#[derive(Debug, Clone, Copy, OpArgs)]
pub struct AxisSet {
    members: [bool; MAX_RANK],
    greatest: Option<usize>,
    repeated: Option<usize>,
}

impl AxisSet {
    pub fn new(axes: &[usize]) -> Self {
        let (mut members, mut repeated) = ([false; MAX_RANK], None);
        for &axis in axes.iter().filter(|&&axis| axis < MAX_RANK) {
            if std::mem::replace(&mut members[axis], true) {
                repeated = Some(axis);
            }
        }
        Self { members, greatest: axes.iter().copied().max(), repeated }
    }

    pub fn contains(&self, axis: usize) -> bool {
        self.members[axis]
    }

    /// Refuses the set, or else an output that neither lacks its axes nor has them with length 1.
    pub fn check(&self, x: &[usize], y: &[usize]) -> Result<()> {
        self.greatest.map(|axis| checked_axis(Some(axis), x)).transpose()?;
        if let Some(axis) = self.repeated {
            return Err(Error::invalid_argument("axes", format!("name axis {axis} twice")));
        }
        if self.greatest.is_none() && x.len() == MAX_RANK {
            return Err(Error::invalid_argument(
                "axes",
                format!("are none, for which `x` must have under {MAX_RANK}"),
            ));
        }
        let axes = || x.iter().zip(self.members);
        let lacking = || axes().filter(|(_, is_member)| !is_member).map(|(&len, _)| len);
        let with_ones = || axes().map(|(&len, is_member)| if is_member { 1 } else { len });
        if y.iter().copied().eq(lacking()) || y.iter().copied().eq(with_ones()) {
            return Ok(());
        }
        let over = match Vec::from_iter((0..x.len()).filter(|&axis| self.contains(axis)))[..] {
            [axis] => format!("axis {axis}"),
            ref axes => format!("the axes {axes:?}"),
        };
        let (lacking, with_ones) = (Vec::from_iter(lacking()), Vec::from_iter(with_ones()));
        let problem = format!(
            "is {y:?}, but `x` is {x:?}, so over {over} it must be {lacking:?} or {with_ones:?}"
        );
        Err(Error::invalid_argument("y", problem))
    }
}
