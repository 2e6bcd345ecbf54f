//! Sharing streams and memory with other libraries, with no copy and with the ordering kept.
//!
//! | Library | Its streams | Our streams | Its memory | Our memory |
//! |---|---|---|---|---|
//! | cudarc | `Stream::from_cudarc` | `Stream::to_cudarc` | `Scope::borrow_cudarc` | `Scope::lend_cudarc` |
//! | HIP, CUDA | [`Stream::from_raw`] | [`Stream::as_raw`] | [`Scope::borrow_raw`] | [`Scope::lend_raw`] |
//! | DLPack | | | [`dlpack::Managed::import`] | [`dlpack::Managed::export`] |
//!
//! The first row needs the feature `cudarc`. With the feature `ndarray`, that crate's views convert
//! into [`View`](crate::View) and [`ViewMut`](crate::ViewMut), for [`run`](crate::Launch::run).

#[cfg(feature = "cudarc")]
mod cudarc_loans;
#[cfg(feature = "cudarc")]
mod cudarc_streams;
pub mod dlpack;
#[cfg(feature = "ndarray")]
mod ndarray;
mod raw_streams;
mod scope;

/// The release of cudarc whose types this module takes.
#[cfg(feature = "cudarc")]
pub use cudarc;
#[cfg(feature = "cudarc")]
pub use cudarc_loans::{CudarcSlice, CudarcSliceMut};
pub use scope::Scope;

#[cfg(doc)]
use crate::runtime::Stream;
