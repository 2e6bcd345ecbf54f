//! The views that every row op has.

use super::plan::Rows;
use crate::ArgName;
use crate::ops::axes::{Axes, PACK_BYTES};
use crate::ops::checks::{check_same_shape, checked_axis};
use crate::prelude::*;

// Each operand's place in the axes.
pub const X: usize = 0;
pub const RESIDUAL: usize = 1;
pub const SECOND: usize = 2;
pub const SUM: usize = 3;
pub const Y: usize = 4;

#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Element> {
    pub x: View<'a, T>,
    pub residual: Option<View<'a, T>>,
    pub second: Option<View<'a, T>>,
    pub sum: Option<ViewMut<'a, T>>,
    pub y: Option<ViewMut<'a, T>>,
    pub axis: Option<usize>,
}

impl<'a, T: Element> Operands<'a, T> {
    pub fn new(x: View<'a, T>, y: ViewMut<'a, T>) -> Self {
        Self { y: Some(y), ..Self::reading(x) }
    }

    pub fn reading(x: View<'a, T>) -> Self {
        Self { x, residual: None, second: None, sum: None, y: None, axis: None }
    }

    pub fn in_place(y: ViewMut<'a, T>) -> Self {
        // SAFETY: an element is written in the last pass, by the thread or block that reads it.
        Self::new(unsafe { y.alias() }, y)
    }

    pub fn accumulate(&mut self, total: ViewMut<'a, T>) {
        // SAFETY: as in `in_place`; `residual` and `sum` replace both halves or leave them alike.
        self.residual = Some(unsafe { total.alias() });
        self.sum = Some(total);
    }

    /// Gives the number of rows and of columns.
    pub fn check(&self) -> Result<(usize, usize)> {
        let shaped @ (_, shape) = self.shaped();
        check_same_shape(("x", self.x.shape()), shaped)?;
        if let Some(sum) = &self.sum {
            check_same_shape(("sum", sum.shape()), shaped)?;
        }
        self.broadcast()?;
        let axis = checked_axis(self.axis, shape)?;
        let rows = shape[..axis].iter().chain(&shape[axis + 1..]).product();
        Ok((rows, shape[axis]))
    }

    /// The operand that sets the shape.
    fn shaped(&self) -> (&str, &[usize]) {
        self.y.as_ref().map_or(("x", self.x.shape()), |y| ("y", y.shape()))
    }

    /// The residual and the second input, in that shape.
    fn broadcast(&self) -> Result<[Option<View<'a, T>>; 2]> {
        let to_shape = |name, input: View<'a, T>| {
            let (own, (other, shape)) = (input.shape(), self.shaped());
            let problem =
                || format!("is {own:?}, which does not broadcast to the {shape:?} of `{other}`");
            input.broadcast(shape).map_err(|_| Error::invalid_argument(name, problem()))
        };
        let residual = self.residual.map(|input| to_shape("residual", input)).transpose()?;
        Ok([residual, self.second.map(|input| to_shape("second", input)).transpose()?])
    }

    /// The row's axis and then the others, and what a plan depends on.
    pub fn describe(&self, functor: &dyn OpArgs, reductions: u32) -> Result<(Axes<5>, Rows)> {
        let (count, cols) = self.check()?;
        let [residual, second] = self.broadcast()?;
        let views = [
            Some(self.x),
            residual,
            second,
            self.sum.as_ref().map(ViewMut::as_view),
            self.y.as_ref().map(ViewMut::as_view),
        ];
        let axes = Axes::new(
            self.x.shape(),
            views.each_ref().map(|it| it.as_ref().map_or(&[][..], View::strides)),
        );
        let (line, others) = axes.split_off(checked_axis(self.axis, self.x.shape())?);
        // The rows stay in order, as statistics are stored by row.
        let (others, pack_len) = (others.merged(), PACK_BYTES / size_of::<T>());

        let moved =
            || [X, RESIDUAL, SUM, Y].into_iter().filter(|&operand| views[operand].is_some());
        let misalignment = |operand: usize| views[operand].map(|view| view.region().misalignment());
        let given = || (X..=Y).filter(|&operand| views[operand].is_some());
        let in_packs = given().all(|operand| line.strides[operand] == 1);
        let starts_aligned =
            |operand| misalignment(operand) == Some(0) && others.step_in_packs(operand, pack_len);
        let mut sides_are_aligned = second.is_none() || starts_aligned(SECOND);
        functor.visit(ArgName::default(), &mut |_, region| {
            sides_are_aligned &= region.is_writable() || region.misalignment() == 0;
            Ok(())
        })?;
        let is_round = cols.is_multiple_of(pack_len)
            && given().all(|operand| others.step_in_packs(operand, pack_len));
        let is_aligned = is_round && sides_are_aligned && moved().all(starts_aligned);
        let follow_on =
            |operand: usize| others.0.iter().all(|axis| axis.strides[operand] == cols as isize);
        let rows = Rows {
            count,
            cols,
            pack_len,
            planes: 1 + usize::from(residual.is_some()),
            in_packs,
            is_round,
            is_aligned,
            sides_are_aligned,
            is_flat: in_packs && others.0.len() <= 1 && moved().all(follow_on),
            are_columns: others.are_columns(line, if self.y.is_some() { Y } else { X }),
            step_evenly: others.0.len() <= 1
                && others
                    .0
                    .iter()
                    .flat_map(|axis| axis.strides)
                    .all(|it| u32::try_from(it).is_ok()),
            reductions,
        };
        Ok((others.after(line), rows))
    }
}
