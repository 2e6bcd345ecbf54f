//! Broadcasting arithmetic and data movement.

pub mod binary;
pub mod cast;
pub mod gather;
pub mod permute;
pub mod unary;
