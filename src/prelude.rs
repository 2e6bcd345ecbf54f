//! The names that nearly every program needs. The ops are in [`ops`](crate::ops).

pub use half::{bf16, f16};
pub use tilekit_macros::{KernelArgs, OpArgs, functor, kernel};

pub use crate::device_info::{DeviceInfo, Platform};
pub use crate::element::{Element, Float, Storage};
pub use crate::error::{Error, Result};
pub use crate::geometry::{Dim3, Plan};
pub use crate::kernel::{
    Blocks, Geometry, Grids, KernelArgs, Launch, LaunchPolicy, OpArgs, TiledKernel, Variant,
};
pub use crate::narrow::{e4m3, e5m2, i4x2};
pub use crate::runtime::{
    Buffer, Device, Event, Graph, HostView, Operand, PinnedBuffer, Slice, SliceMut, Stream,
    TensorMap, TensorMapMut, Tiled, TiledA, TiledB, TiledMut, View, ViewMut,
};
