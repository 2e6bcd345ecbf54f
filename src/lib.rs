//! Typed GPU kernel objects: one C++ functor, launched from safe Rust on CUDA, ROCm or the CPU.
//!
//! ```
//! use tilekit::ops::*;
//! use tilekit::prelude::*;
//!
//! let stream = Device::best()?.stream()?;
//! let (a, b) = (stream.upload(&[1.0f32, 2.0])?, stream.upload(&[0.5f32; 2])?);
//! let mut c = stream.zeros(2)?;
//! VectorAdd::launch(&stream, VectorAddArgs::new(&a, &b, &mut c))?;
//! assert_eq!(stream.download(&c)?, [1.5, 2.5]);
//! # Ok::<(), Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Hold data and queue work | [`Device`], [`Stream`], [`Buffer`], [`View`] |
//! | Call an op | [`ops`], [`Launch`] |
//! | Write one | [`macro@kernel`], [`TiledKernel`], [`KernelArgs`](trait@KernelArgs) |
//! | Test or tune it | The modules `testing` and `tune`, each behind the feature of its name |
//! | Compile one at run time | [`jit`] |
//! | Work with cudarc, HIP, PyTorch or ndarray | [`interop`] |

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
mod narrow;
pub mod ops;
#[cfg(feature = "tiles")]
mod pipeline;
pub mod prelude;
mod runtime;
#[cfg(feature = "testing")]
pub mod testing;
pub mod timing;
mod transfer;
#[cfg(feature = "tune")]
pub mod tune;

pub use backend::ArgName;
pub use diagnosis::{Diagnosis, Finding, diagnose};
pub use element::DataType;
pub use kernel::divisor::divisor;
pub use kernel::{Checked, Functor, Running};
pub use layout::{Layout, MAX_RANK};
pub use narrow::i4x2;
#[cfg(feature = "tiles")]
pub use pipeline::{GroupTiles, Pipelined, TileFn, TilePolicy, Tiling, Tilings};
#[doc(inline)]
pub use prelude::*;
pub use runtime::{DeviceCopy, Pending, Region, Selection, Variable};

/// The manual's programs are tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/runtime.md")]
#[doc = include_str!("../docs/launching.md")]
#[doc = include_str!("../docs/jit.md")]
#[cfg_attr(feature = "full", doc = include_str!("../docs/interop.md"))]
#[cfg_attr(feature = "full", doc = include_str!("../docs/ops.md"))]
#[cfg_attr(feature = "select", doc = include_str!("../docs/select.md"))]
#[cfg_attr(feature = "random", doc = include_str!("../docs/random.md"))]
#[cfg_attr(feature = "gemm", doc = include_str!("../docs/gemm.md"))]
#[cfg_attr(feature = "quant", doc = include_str!("../docs/quant.md"))]
#[cfg_attr(feature = "moe", doc = include_str!("../docs/moe.md"))]
#[cfg_attr(feature = "attention", doc = include_str!("../docs/attention.md"))]
#[cfg_attr(feature = "attention", doc = include_str!("../docs/serving.md"))]
#[cfg_attr(feature = "backward", doc = include_str!("../docs/training.md"))]
#[cfg_attr(feature = "conv", doc = include_str!("../docs/conv.md"))]
#[cfg_attr(feature = "testing", doc = include_str!("../docs/testing.md"))]
#[cfg_attr(feature = "testing", doc = include_str!("../docs/own-cuda.md"))]
#[cfg_attr(feature = "tune", doc = include_str!("../docs/tuning.md"))]
struct Manual;
