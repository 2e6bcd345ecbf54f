//! Reductions and scans.

pub mod reductions;
pub mod scan;
mod statistics;
