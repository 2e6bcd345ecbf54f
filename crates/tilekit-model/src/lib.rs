//! The model of kernel arguments that tilekit's macros, build and run time share. Internal to
//! tilekit.

pub mod archs;
pub mod cpp;
mod fingerprint;
#[cfg(feature = "syntax")]
pub mod syntax;
pub mod wire;

pub use fingerprint::Fingerprint;
