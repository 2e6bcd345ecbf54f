//! A convolution's operands, and their checks.

use super::windows::{AnyWindows, WindowAxis, raised};
use crate::prelude::*;

#[derive(Debug, OpArgs)]
pub struct Operands<'a, T: Float, O: Float> {
    pub windows: AnyWindows,
    pub groups: usize,
    pub x: View<'a, T>,
    pub weights: View<'a, T>,
    pub y: ViewMut<'a, O>,
}

/// Checked operands, each with four axes.
pub struct Problem<'a, T: Float, O: Float> {
    pub axes: [WindowAxis; 2],
    pub groups: usize,
    pub x: View<'a, T>,
    pub weights: View<'a, T>,
    pub y: ViewMut<'a, O>,
}

impl<'a, T: Float, O: Float> Operands<'a, T, O> {
    pub fn check(&self) -> Result<[WindowAxis; 2]> {
        let refuse = |name, problem: String| Err(Error::invalid_argument(name, problem));
        let (x, weights, kernel) = (self.x.shape(), self.weights.shape(), self.windows.kernel());
        if size_of::<T>() > 4 || size_of::<T>() != size_of::<O>() {
            return refuse(
                "x",
                format!(
                    "is of {} and `y` of {}; both must be f32, or have 16 bits",
                    T::NAME,
                    O::NAME
                ),
            );
        }
        if self.windows.axes > 2 {
            return refuse("windows", "have 3 axes; a convolution has 1 or 2".into());
        }
        let (&[filters, .., each], groups) = (weights, self.groups) else {
            return refuse(
                "weights",
                format!("is {weights:?}; it must be [filters, the kernel's axes, channels]"),
            );
        };
        if weights[1..weights.len() - 1] != *kernel {
            return refuse(
                "weights",
                format!(
                    "is {weights:?}; between filters and channels it must have the kernel, {kernel:?}"
                ),
            );
        }
        let [_, down, across] = self.windows.check(x, self.y.shape(), filters)?;
        let channels = x[x.len() - 1];
        if groups == 0 || !channels.is_multiple_of(groups) || !filters.is_multiple_of(groups) {
            return refuse(
                "groups",
                format!(
                    "is {groups}; it must divide the {channels} channels and the {filters} filters"
                ),
            );
        }
        if each != channels / groups {
            let problem = format!(
                "is {weights:?}; with {channels} channels in {groups} groups its last axis must be {}",
                channels / groups
            );
            return refuse("weights", problem);
        }
        // The kernels count tiles and steps in 31 bits.
        if filters.max(channels) > 1 << 22
            || kernel.iter().fold(each.max(1), |all, &len| all.saturating_mul(len)) > 1 << 26
        {
            return refuse(
                "weights",
                format!(
                    "is {weights:?}; the limits are 2²² filters and channels, and 2²⁶ weights a filter"
                ),
            );
        }
        Ok([down, across])
    }

    pub fn into_problem(self) -> Result<Problem<'a, T, O>> {
        let (axes, of_y) = (self.check()?, raised::<4>(self.y.shape()));
        let [x, weights] =
            [self.x, self.weights].map(|view| view.reshape(raised::<4>(view.shape())));
        Ok(Problem {
            axes,
            groups: self.groups,
            x: x?,
            weights: weights?,
            y: self.y.reshape(of_y)?,
        })
    }
}
