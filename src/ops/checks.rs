//! What several ops do with their arguments before a launch.

use std::fmt::Display;

use crate::prelude::*;
use crate::{ArgName, Layout};

/// The axis that a caller named, or else the last.
pub fn checked_axis(axis: Option<usize>, shape: &[usize]) -> Result<usize> {
    match axis.or(shape.len().checked_sub(1)) {
        Some(axis) if axis < shape.len() => Ok(axis),
        Some(axis) => {
            let problem = format!("is {axis}, but `x` is {shape:?}, with {} axes", shape.len());
            Err(Error::invalid_argument("axis", problem))
        }
        None => Err(Error::invalid_argument("x", "has no axes; it needs at least one")),
    }
}

/// Refuses the first of two named shapes unless they are equal.
pub fn check_same_shape(argument: (&str, &[usize]), other: (&str, &[usize])) -> Result<()> {
    let ((name, shape), (other, expected)) = (argument, other);
    if shape == expected {
        return Ok(());
    }
    let problem = format!("is {shape:?} and `{other}` is {expected:?}; the shapes must match");
    Err(Error::invalid_argument(name, problem))
}

/// Refuses an optional slice that lacks an element for each row or column.
pub fn check_one_each(name: &str, len: Option<usize>, count: usize, of: &str) -> Result<()> {
    match len {
        Some(len) if len != count => {
            let problem = format!("has {len} elements; it needs one for each of the {count} {of}");
            Err(Error::invalid_argument(name, problem))
        }
        _ => Ok(()),
    }
}

pub fn check_epsilon(epsilon: impl Float) -> Result<()> {
    match epsilon.to_f64() {
        Some(0.0..=f64::MAX) => Ok(()),
        _ => Err(Error::invalid_argument(
            "epsilon",
            format!("is {epsilon}; it must be finite and not negative"),
        )),
    }
}

/// The error for a variant that was forced on arguments or a device that it is not for.
pub fn inapplicable(variant: Variant) -> Error {
    Error::invalid_argument("variant", format!("is `{variant}`, which does not apply"))
}

/// One that is above 0 stays so.
pub fn nearest_epsilon<S: Float>(value: f64) -> S {
    let least = S::min_positive_value() * S::epsilon();
    if value > 0.0 { nearest::<S>(value).max(least) } else { nearest(value) }
}

/// An option in the type that the kernel takes it in.
pub fn nearest<S: Float>(value: f64) -> S {
    S::from(value).unwrap_or(S::nan())
}

/// An input's layout at the output's shape.
pub fn broadcast_layout(name: impl Display, input: &Layout, output: &Layout) -> Result<Layout> {
    input.broadcast(output.shape()).map_err(|_| {
        let problem = format!("is {input}, which does not broadcast to the output's {output}");
        Error::invalid_argument(name.to_string(), problem)
    })
}

/// Refuses an input, unless it is a scalar or broadcasts to the output's shape.
pub fn check_broadcast(name: &'static str, input: &dyn OpArgs, output: &Layout) -> Result<()> {
    input.visit(ArgName::named(name), &mut |name, input| {
        broadcast_layout(name, &input.layout(), output).map(drop)
    })
}

/// Refuses a slice that is not one number.
pub fn check_single(name: &str, len: Option<usize>) -> Result<()> {
    match len {
        None | Some(1) => Ok(()),
        Some(len) => Err(Error::invalid_argument(name, format!("has {len} elements, not 1"))),
    }
}

/// Refuses the first of two named shapes unless they are equal but for one axis, which the second has.
pub fn check_same_but(
    axis: usize,
    argument: (&str, &[usize]),
    other: (&str, &[usize]),
) -> Result<()> {
    let ((name, shape), (other, expected)) = (argument, other);
    let mut pairs = shape.iter().zip(expected).enumerate();
    if shape.len() == expected.len() && pairs.all(|(at, (own, due))| at == axis || own == due) {
        return Ok(());
    }
    let problem =
        format!("is {shape:?} and `{other}` is {expected:?}; they may differ only in axis {axis}");
    Err(Error::invalid_argument(name, problem))
}
