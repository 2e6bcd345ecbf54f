//! What a product's kernels need of an epilogue.

use crate::Functor;
use crate::prelude::*;

/// A C++ function of a product's elements, which [`FusedGemm`](super::FusedGemm) applies before
/// it stores them.
///
/// Implement it for a type marked [`#[functor]`](macro@crate::functor). The C++ `operator()` takes
/// the [`Args`](Self::Args), unless they are `()`, and a piece of the product, whose type is a
/// template parameter. It returns a pack like the piece's `values`. `docs/gemm.md` lists what a piece
/// offers, and `examples/custom_op` has a whole op.
///
/// # Safety
/// For all arguments that [`validate`](Self::validate) accepts and all values, the functor has no
/// effect but through the piece's `store`, and uses no barrier, shuffle or shared memory. A slice for `per_column` has an element for
/// each column, one for `per_row` has one for each row of each matrix, and a view for `of` or `store` has the
/// shape of `c`. The piece's `row` and `col` may lie past the edges, and so may the column that
/// the functor's `warm` gets, if it has one; that too stays within the arguments.
pub unsafe trait EpilogueFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of `a` and `b`.
    type Input: Float;

    /// The element type of `c`. It is `f64` if and only if the input is.
    type Output: Float;

    /// Refuses arguments that the functor is not right for with a `c` of this shape.
    fn validate(args: &Self::Args<'_>, shape: &[usize]) -> Result<()>;
}

/// The options, to go into one launch beside scratch memory. As they are an associated type, the
/// compiler cannot shorten their lifetime to that memory's.
pub fn reborrow<'s, F: EpilogueFn>(options: &'s mut F::Args<'_>) -> F::Args<'s> {
    // SAFETY: arguments have no drop glue, so a bitwise copy is valid. This module only shows it to
    // a launch, within this borrow.
    unsafe { std::mem::transmute_copy(options) }
}
