//! The ops that need no feature.

pub mod copy;
pub mod fill;
pub mod iota;
pub mod scalar_add;
pub mod vectors;
