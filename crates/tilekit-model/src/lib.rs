//! The model of kernel arguments that tilekit's macros, build and run time share.
//!
//! This crate is internal to tilekit and has no stable API: any release may change any item.

pub mod archs;
pub mod cpp;
mod fingerprint;
#[cfg(feature = "syntax")]
pub mod syntax;
pub mod wire;

pub use fingerprint::Fingerprint;
