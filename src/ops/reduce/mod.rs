//! Reductions and scans.

mod columns;
mod operands;
mod reduction;
mod scan;
mod scan_columns;
mod skeleton;

pub use reduction::{Reduce, ReduceArgs, Reduction};
pub use scan::{Scan, ScanArgs};
pub use skeleton::{Fold, FoldArgs, ReduceFn};
