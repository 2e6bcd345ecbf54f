//! Comparing, choosing and ordering.

mod choice;
mod compaction;
mod compare;
mod histogram;
mod keys;
mod lines;
mod masked;
mod packed;
mod radix;
mod scatter;
mod sort;
mod top_k;

pub use choice::{Where, WhereArgs};
pub use compaction::{PredicateFn, SelectIf, SelectIfArgs};
pub use compare::{Compare, CompareArgs, Comparison};
pub use histogram::{Histogram, HistogramArgs};
pub use masked::{Select, SelectArgs};
pub use scatter::{Scatter, ScatterArgs};
pub use sort::{Sort, SortArgs};
pub use top_k::{TopK, TopKArgs};
