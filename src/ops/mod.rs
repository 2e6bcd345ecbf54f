//! The built-in ops.
//!
//! Each is called as `Op::launch(&stream, OpArgs::new(inputs…, output))`, or with
//! [`run`](crate::Launch::run) on host data. The element type is inferred.
//!
//! Unless an op says otherwise, it is built for `f32`, `f64`, `f16`, `bf16`, `i32`, `u32`, `i64` and
//! `u8`. The 16-bit types are computed in `f32` and rounded once, to nearest even; integers wrap.
//! The features `elementwise`, `reduce`, `norm`, `gemm` and `attention` each add a family of ops on
//! views.
//!
//! Each family is a skeleton that also takes a C++ functor of your own: see [`ElementwiseFn`], and
//! with their features `BroadcastFn`, `ReduceFn`, `RowFn` and `EpilogueFn`. With the feature
//! `tiles`, `TileFn` takes a whole product kernel of your own.

#[cfg(feature = "attention")]
mod attention;
#[allow(dead_code, reason = "each op family uses a part")]
mod axes;
#[cfg(feature = "elementwise")]
mod broadcast;
#[allow(dead_code, reason = "each op family uses a part")]
mod checks;
mod elementwise;
mod fill;
#[cfg(feature = "gemm")]
mod gemm;
mod inputs;
mod iota;
#[cfg(feature = "tiles")]
mod padding;
#[cfg(feature = "tiles")]
mod pipeline;
#[cfg(feature = "reduce")]
mod reduce;
#[cfg(feature = "norm")]
mod rows;
mod scalar_add;
#[cfg(any(feature = "attention", feature = "gemm", feature = "norm", feature = "reduce"))]
mod scratch;
mod strided_copy;
mod transfer;
mod vector_add;
mod vector_mul;

#[cfg(feature = "attention")]
pub use attention::{Attention, AttentionArgs, Causal};
#[cfg(feature = "elementwise")]
pub use broadcast::{
    Binary, BinaryArgs, Broadcast, BroadcastArgs, BroadcastFn, Cast, CastArgs, Function, Gather,
    GatherArgs, Operator, Permute, PermuteArgs, Transpose, TransposeArgs, Unary, UnaryArgs,
};
pub use elementwise::{Elementwise, ElementwiseArgs, ElementwiseFn};
pub use fill::{Fill, FillArgs};
#[cfg(feature = "gemm")]
pub use gemm::{Activation, EpilogueFn, FusedGemm, FusedGemmArgs, Gemm, GemmArgs};
pub use inputs::{Inputs, IntoSlices, IntoViews};
pub use iota::{Iota, IotaArgs};
#[cfg(feature = "tiles")]
pub use pipeline::{Pipelined, TileFn};
#[cfg(feature = "reduce")]
pub use reduce::{Fold, FoldArgs, Reduce, ReduceArgs, ReduceFn, Reduction, Scan, ScanArgs};
#[cfg(feature = "norm")]
pub use rows::{
    LayerNorm, LayerNormArgs, RmsNorm, RmsNormArgs, RowFn, Rowwise, RowwiseArgs, Softmax,
    SoftmaxArgs,
};
pub use scalar_add::{ScalarAdd, ScalarAddArgs};
pub use vector_add::{VectorAdd, VectorAddArgs};
pub use vector_mul::{VectorMul, VectorMulArgs};
