//! Reductions and scans.

mod operands;
mod reduction;
mod scan;
mod skeleton;

pub use reduction::{Reduce, ReduceArgs, Reduction};
pub use scan::{Scan, ScanArgs};
pub use skeleton::{Fold, FoldArgs, ReduceFn};
