//! What the kernels for narrow and grouped products need of an epilogue.

use bytemuck::Pod;

use crate::Functor;
use crate::prelude::*;

/// As [`EpilogueFn`](crate::ops::EpilogueFn), with the same C++, for [`ScaledGemm`](super::ScaledGemm),
/// [`PackedGemm`](super::PackedGemm) and `GroupedGemm`. A piece's values have been scaled, and are `float`
/// unless the output is `i32`.
///
/// # Safety
/// As for `EpilogueFn`.
pub unsafe trait QuantEpilogueFn: Functor {
    /// The functor's own arguments: `()`, a number, or a type that derives `KernelArgs`.
    type Args<'a>: KernelArgs;

    /// The element type of `a`: `e4m3`, `e5m2`, `i8`, `f16` or `bf16`.
    type Input: Storage + Pod;

    /// The element type of `c`: `f32`, a narrower float, or for an input of `i8` also `i32`.
    type Output: Storage + Pod;

    /// Refuses arguments that the functor is not right for with a `c` of this shape.
    fn validate(args: &Self::Args<'_>, shape: &[usize]) -> Result<()>;
}

/// As GEMM's `reborrow`.
pub(super) fn reborrow<'s, F: QuantEpilogueFn>(options: &'s mut F::Args<'_>) -> F::Args<'s> {
    // SAFETY: arguments have no drop glue, so a bitwise copy is valid. This module only shows it to
    // a launch, within this borrow.
    unsafe { std::mem::transmute_copy(options) }
}

/// Refuses a pair of types that the functor does not list, before anything is queued.
pub(super) fn check_built<F: QuantEpilogueFn>() -> Result<()> {
    if !F::ENTRIES.is_empty() {
        return Ok(());
    }
    let (from, to, built) = (F::Input::TYPE, F::Output::TYPE, F::INSTANCES.join(", "));
    let problem = format!("is of {to}, which is not built for an `a` of {from}; there are {built}");
    Err(Error::invalid_argument("c", problem))
}
