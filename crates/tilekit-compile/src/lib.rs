//! Runs device compilers for tilekit and caches what they make.
//!
//! This crate is internal to tilekit and has no stable API: any release may change any item.

mod advice;
mod cache;
mod compiler;
mod depfile;
mod error;
pub mod hip;
pub mod host;
pub mod includes;
pub mod nvcc;
pub mod ptxas;
pub mod settings;
pub mod stand_ins;
mod unit;

pub use cache::{Cache, cache_folder};
pub use compiler::{Compiler, Workdir};
pub use error::{Error, Result};
pub use settings::Settings;
pub use unit::{Product, Unit};
