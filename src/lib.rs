//! Typed GPU kernel objects: one C++ functor, launched from safe Rust on CUDA, ROCm or the CPU.

// Generated code names this crate as a user's does.
extern crate self as tilekit;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod backend;
mod device_info;
mod element;
mod error;
mod geometry;
mod image;
pub mod jit;
mod kernel;
mod layout;
pub mod ops;
pub mod prelude;
mod runtime;
#[cfg(feature = "testing")]
pub mod testing;
pub mod timing;

pub use kernel::Running;
pub use layout::MAX_RANK;
#[doc(inline)]
pub use prelude::*;
pub use runtime::{Pending, Selection};

/// The manual's programs are tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/runtime.md")]
#[doc = include_str!("../docs/launching.md")]
struct Manual;
