//! Typed GPU kernel objects: one C++ functor, launched from safe Rust on CUDA, ROCm or the CPU.

// Generated code names this crate as a user's does.
extern crate self as tilekit;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod backend;
mod device_info;
mod diagnosis;
mod element;
mod error;
mod geometry;
mod image;
pub mod interop;
pub mod jit;
mod kernel;
mod layout;
pub mod ops;
pub mod prelude;
mod runtime;
#[cfg(feature = "testing")]
pub mod testing;
pub mod timing;
#[cfg(feature = "tune")]
pub mod tune;

pub use diagnosis::{Diagnosis, Finding, diagnose};
pub use kernel::Running;
pub use layout::MAX_RANK;
#[doc(inline)]
pub use prelude::*;
pub use runtime::{Pending, Selection};

/// The manual's programs are tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/runtime.md")]
#[doc = include_str!("../docs/launching.md")]
#[doc = include_str!("../docs/jit.md")]
#[cfg_attr(feature = "full", doc = include_str!("../docs/interop.md"))]
#[cfg_attr(feature = "full", doc = include_str!("../docs/ops.md"))]
#[cfg_attr(feature = "gemm", doc = include_str!("../docs/gemm.md"))]
#[cfg_attr(feature = "attention", doc = include_str!("../docs/attention.md"))]
#[cfg_attr(feature = "testing", doc = include_str!("../docs/testing.md"))]
#[cfg_attr(feature = "tune", doc = include_str!("../docs/tuning.md"))]
struct Manual;
