//! The built-in ops.
//!
//! Each is called as `Op::launch(&stream, OpArgs::new(inputs…, output))`, or with
//! [`run`](crate::Launch::run) on host data. The element type is inferred.
//!
//! They are built for `f32`, `f64`, `f16`, `bf16`, `i32`, `u32`, `i64` and `u8`. Floating-point
//! results are rounded once, to nearest even, and integers wrap.

#[allow(dead_code, reason = "each op family uses a part")]
mod axes;
mod elementwise;
mod fill;
mod inputs;
mod iota;
mod scalar_add;
mod strided_copy;
mod transfer;
mod vector_add;
mod vector_mul;

pub use elementwise::{Elementwise, ElementwiseArgs, ElementwiseFn};
pub use fill::{Fill, FillArgs};
pub use inputs::{Inputs, IntoSlices};
pub use iota::{Iota, IotaArgs};
pub use scalar_add::{ScalarAdd, ScalarAddArgs};
pub use vector_add::{VectorAdd, VectorAddArgs};
pub use vector_mul::{VectorMul, VectorMulArgs};
