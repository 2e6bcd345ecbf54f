//! Ops of a user's own. Each is a Rust file here and a C++ file of the same stem in `device`.

pub mod jacobi;
pub mod largest_change;
pub mod stencil;
