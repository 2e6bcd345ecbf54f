//! What the row kernels need of a functor.

use crate::Functor;
use crate::prelude::*;

/// A C++ formula over one row, which [`Rowwise`](super::Rowwise) applies to each row of a view.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ `operator()` takes
/// the [`Args`](Self::Args), unless they are `()`, and a reference to a row, whose type is a template
/// parameter. `docs/tiles.md` lists what a row offers, and `examples/custom_op` has a whole op.
///
/// # Safety
/// For all arguments that [`validate`](Self::validate) accepts and all values, the functor reduces
/// exactly [`REDUCTIONS`](Self::REDUCTIONS) times, may then `refine` once, and only then saves and
/// stores, once. It has no other effect, as it may be run several times. A slice for `per_column`
/// is one of its arguments, with an element for each column, one for `save` has one for each row,
/// and one for `per_element` or `output` one for each of `x`.
pub unsafe trait RowFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of the rows.
    type Element: Float;

    /// How many times it calls `sum`, `mean`, `max` or `reduce`, outside of `refine`. `argmax`
    /// counts twice.
    const REDUCTIONS: u32;

    /// Refuses arguments that the functor is not right for at this many rows and columns.
    fn validate(args: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()>;
}
