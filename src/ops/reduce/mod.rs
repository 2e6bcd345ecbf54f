//! Reductions and scans.

mod axis_set;
mod columns;
mod functors;
mod operands;
mod reduction;
mod scan;
mod scan_columns;
mod scan_short;
mod scan_skeleton;
mod skeleton;

pub use reduction::{Reduce, ReduceArgs, Reduction};
pub use scan::{Scan, ScanArgs};
pub use scan_skeleton::{ScanFn, ScanWith, ScanWithArgs};
pub use skeleton::{Fold, FoldArgs, ReduceFn};
