//! Typed GPU kernel objects: one C++ functor, launched from safe Rust on CUDA, ROCm or the CPU.

mod backend;
mod device_info;
mod error;
mod geometry;
mod image;
mod layout;
mod runtime;

pub use device_info::{DeviceInfo, Platform};
pub use error::{Error, Result};
pub use geometry::{Dim3, Plan};
pub use layout::MAX_RANK;
pub use runtime::{
    Buffer, Device, Event, Graph, HostView, Pending, PinnedBuffer, Selection, Slice, SliceMut,
    Stream, View, ViewMut,
};
