//! Arguments, kernels and the one launch path.

mod args;
pub(crate) mod compiled;

pub use args::{KernelArgs, OpArgs};
pub use compiled::{Compiled, Functor};
