//! Kernels for the checker: wrong ones that it must catch, and subtle ones that it must pass.

pub mod chained;
pub mod flags;
pub mod packs;
pub mod pipeline;
pub mod planted;
pub mod rogue;
