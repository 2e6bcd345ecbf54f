//! Broadcasting arithmetic and data movement.

pub mod binary;
pub mod cast;
mod clamp;
pub mod gather;
pub mod operators;
mod permute;
pub mod unary;
