//! Times tilekit beside its peers, and renders the results. docs/benchmarking.md is the manual.
//!
//! A family turns a [`Case`](case::Case) into a [`Plan`](plan::Plan). The [`runner`]
//! prepares the peers of all plans at once, then runs each plan as a [`Race`](race::Race).

pub mod allocations;
pub mod case;
pub mod data;
pub mod families;
pub mod forced;
pub mod peers;
pub mod plan;
pub mod race;
pub mod random;
pub mod report;
pub mod results;
pub mod runner;
