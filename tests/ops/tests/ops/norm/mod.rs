//! Softmax and the norms.

pub mod cases;
pub mod edges;
pub mod norms;
pub mod softmax;
