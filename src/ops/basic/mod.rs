//! The ops on slices, which need no feature.

mod fill;
mod iota;
mod scalar_add;
mod skeleton;
mod vector_add;
mod vector_mul;

pub use fill::{Fill, FillArgs};
pub use iota::{Iota, IotaArgs};
pub use scalar_add::{ScalarAdd, ScalarAddArgs};
pub use skeleton::{Elementwise, ElementwiseArgs, ElementwiseFn};
pub use vector_add::{VectorAdd, VectorAddArgs};
pub use vector_mul::{VectorMul, VectorMulArgs};
