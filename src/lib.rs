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
mod kernel;
mod layout;
mod runtime;

pub use device_info::{DeviceInfo, Platform};
pub use element::Element;
pub use error::{Error, Result};
pub use geometry::{Dim3, Plan};
pub use half::{bf16, f16};
pub use kernel::{KernelArgs, OpArgs};
pub use tilekit_macros::{KernelArgs, OpArgs, functor, kernel};
pub use layout::MAX_RANK;
pub use runtime::{
    Buffer, Device, Event, Graph, HostView, Pending, PinnedBuffer, Selection, Slice, SliceMut,
    Stream, View, ViewMut,
};
