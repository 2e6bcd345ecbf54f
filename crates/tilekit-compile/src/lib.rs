//! Runs device compilers for tilekit and caches what they make. Internal to tilekit.

mod compiler;
mod error;
pub mod hip;
pub mod host;

pub use compiler::{Compiler, Workdir};
pub use error::{Error, Result};
