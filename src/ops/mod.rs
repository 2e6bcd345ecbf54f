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
//! with their features `BroadcastFn`, `ReduceFn`, `RowFn` and `EpilogueFn`. They use
//! nothing that an op of your own cannot.

/// [`Launch::enqueue`](crate::Launch::enqueue) for an op that does its work in `dispatch`.
macro_rules! enqueue_through_launch {
    () => {
        fn enqueue(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()> {
            Self::launch_variant(stream, args, variant)
        }
    };
}

#[cfg(feature = "attention")]
mod attention;
#[allow(dead_code, reason = "each op family uses a part")]
mod axes;
mod basic;
#[allow(dead_code, reason = "each op family uses a part")]
mod checks;
#[cfg(feature = "elementwise")]
mod elementwise;
#[cfg(feature = "gemm")]
mod gemm;
mod inputs;
#[cfg(feature = "norm")]
mod norm;
#[cfg(feature = "tiles")]
pub(crate) mod padding;
#[cfg(feature = "reduce")]
mod reduce;
#[cfg(any(feature = "attention", feature = "norm", feature = "reduce"))]
mod scratch;

#[cfg(feature = "attention")]
pub use attention::{Attention, AttentionArgs, Causal};
pub use basic::{
    Elementwise, ElementwiseArgs, ElementwiseFn, Fill, FillArgs, Iota, IotaArgs, ScalarAdd,
    ScalarAddArgs, VectorAdd, VectorAddArgs, VectorMul, VectorMulArgs,
};
#[cfg(feature = "elementwise")]
pub use elementwise::{
    Binary, BinaryArgs, Broadcast, BroadcastArgs, BroadcastFn, Cast, CastArgs, Function, Gather,
    GatherArgs, Operator, Permute, PermuteArgs, Transpose, TransposeArgs, Unary, UnaryArgs,
};
#[cfg(feature = "gemm")]
pub use gemm::{Activation, EpilogueFn, FusedGemm, FusedGemmArgs, Gemm, GemmArgs};
pub use inputs::{Inputs, IntoSlices, IntoViews};
#[cfg(feature = "norm")]
pub use norm::{
    LayerNorm, LayerNormArgs, RmsNorm, RmsNormArgs, RowFn, Rowwise, RowwiseArgs, Softmax,
    SoftmaxArgs,
};
#[cfg(feature = "reduce")]
pub use reduce::{Fold, FoldArgs, Reduce, ReduceArgs, ReduceFn, Reduction, Scan, ScanArgs};
