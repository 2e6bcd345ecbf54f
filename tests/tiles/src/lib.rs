//! Kernels on tilekit's device library, as a user would write them.

#![allow(missing_docs, reason = "each is described beside its C++")]

pub mod functors;
pub mod layer;
pub mod matrix;
pub mod operands;
pub mod pipelines;
pub mod skeletons;
