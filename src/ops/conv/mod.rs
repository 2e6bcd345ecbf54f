//! Convolution and pooling.

mod depthwise;
mod linear;
mod pool;
mod problem;
mod skeleton;
mod tiles;
mod wide_pixels;
mod windows;

pub use linear::{Conv, ConvArgs};
pub use pool::{Pool, PoolArgs, Pooling};
pub use skeleton::{FusedConv, FusedConvArgs};
pub use windows::Windows;
