//! Ops of a user's own. Each is a Rust file here and a C++ file of the same stem in `device`.

pub mod alibi;
pub mod documents;
pub mod gated_norm;
pub mod jacobi;
pub mod largest_change;
pub mod scaled_gate;
pub mod spread;
pub mod stencil;
