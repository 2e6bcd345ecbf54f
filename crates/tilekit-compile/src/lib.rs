//! Runs device compilers for tilekit and caches what they make.
//!
//! This crate is internal to tilekit and has no stable API: any release may change any item.

mod cache;
mod compiler;
mod depfile;
mod error;
pub mod hip;
pub mod host;
pub mod includes;
pub mod nvcc;
mod unit;

pub use cache::{Cache, cache_folder};
pub use compiler::{Compiler, Workdir};
pub use error::{Error, Result};
pub use unit::{Product, Unit};
