//! The built-in ops.
//!
//! Each is called as `Op::launch(&stream, OpArgs::new(inputs…, output))`, or with
//! [`run`](crate::Launch::run) on host data. The element type is inferred.
//!
//! Unless an op says otherwise, it is built for `f32`, `f64`, `f16`, `bf16`, and the integers of 8, 32
//! and 64 bits. The 16-bit types are computed in `f32` and rounded once, to nearest even; integers wrap.
//! The features `elementwise`, `reduce`, `norm`, `select`, `random`, `gemm`, `attention`, `quant`, `moe`,
//! `backward` and `conv` each add a family of ops on views.
//!
//! Each family is a skeleton that also takes a C++ functor of your own: see [`ElementwiseFn`], and
//! with their features `BroadcastFn`, `ZipFn`, `ReduceFn`, `ScanFn`, `RowFn`, `PredicateFn`,
//! `EpilogueFn`, `ScoreFn` and `ColumnSumFn`. They use nothing that an op of your own cannot.

/// [`Launch::enqueue`](crate::Launch::enqueue) for an op that does its work in `dispatch`.
macro_rules! enqueue_through_launch {
    () => {
        fn enqueue(stream: &Stream, args: Self::Arguments<'_>, variant: Variant) -> Result<()> {
            Self::launch_variant(stream, args, variant)
        }
    };
}

/// Evaluates an expression in which `$Word` has the size of `$T`, as an op that only moves elements
/// needs one kernel for each size. The words are unsigned integers, unless four types are named.
macro_rules! with_word {
    ($T:ty, $Word:ident => $body:expr) => {
        with_word!($T, $Word in [u8, u16, u32, u64] => $body)
    };
    ($T:ty, $Word:ident in [$one:ty, $two:ty, $four:ty, $eight:ty] => $body:expr) => {
        // As a constant, so that the other arms are not compiled.
        match const { size_of::<$T>() } {
            1 => with_word!(@as $Word = $one, $body),
            2 => with_word!(@as $Word = $two, $body),
            4 => with_word!(@as $Word = $four, $body),
            _ => with_word!(@as $Word = $eight, $body),
        }
    };
    (@as $Word:ident = $type:ty, $body:expr) => {{
        type $Word = $type;
        $body
    }};
}

#[cfg(feature = "attention")]
mod attention;
#[allow(dead_code, reason = "each op family uses a part")]
mod axes;
#[cfg(feature = "backward")]
mod backward;
mod basic;
#[allow(dead_code, reason = "each op family uses a part")]
mod checks;
#[cfg(feature = "conv")]
mod conv;
#[cfg(feature = "elementwise")]
mod elementwise;
#[cfg(feature = "gemm")]
mod gemm;
mod inputs;
#[cfg(any(feature = "random", feature = "select"))]
mod interval;
#[cfg(feature = "moe")]
mod moe;
#[cfg(feature = "norm")]
mod norm;
#[cfg(feature = "tiles")]
pub(crate) mod padding;
#[cfg(feature = "quant")]
mod quant;
#[cfg(feature = "random")]
mod random;
#[cfg(feature = "reduce")]
mod reduce;
#[cfg(any(feature = "attention", feature = "norm", feature = "reduce"))]
#[allow(dead_code, reason = "each op family uses a part")]
mod scratch;
#[cfg(feature = "select")]
mod select;

#[cfg(feature = "attention")]
pub use attention::{
    Attention, AttentionArgs, Causal, FusedAttention, FusedAttentionArgs, Pairing, Rope, RopeArgs,
    Rotation, Sample, SampleArgs, ScoreFn, rope_frequencies, rope_table,
};
#[cfg(feature = "backward")]
pub use backward::{
    ActivationBackward, ActivationBackwardArgs, AdamW, AdamWArgs, AttentionBackward,
    AttentionBackwardArgs, ColumnSumFn, ColumnSums, ColumnSumsArgs, CrossEntropy, CrossEntropyArgs,
    Dropout, DropoutArgs, EmbeddingBackward, EmbeddingBackwardArgs, GateBackward, GateBackwardArgs,
    LayerNormBackward, LayerNormBackwardArgs, Parameter, RmsNormBackward, RmsNormBackwardArgs,
    SoftmaxBackward, SoftmaxBackwardArgs,
};
pub use basic::{
    Elementwise, ElementwiseArgs, ElementwiseFn, Fill, FillArgs, Iota, IotaArgs, ScalarAdd,
    ScalarAddArgs, VectorAdd, VectorAddArgs, VectorMul, VectorMulArgs,
};
#[cfg(feature = "conv")]
pub use conv::{Conv, ConvArgs, FusedConv, FusedConvArgs, Pool, PoolArgs, Pooling, Windows};
#[cfg(feature = "elementwise")]
pub use elementwise::{
    Binary, BinaryArgs, Broadcast, BroadcastArgs, BroadcastFn, Cast, CastArgs, Clamp, ClampArgs,
    Function, Gather, GatherArgs, GatherElements, GatherElementsArgs, IntoOperands, IntoViewsMut,
    Operands, Operator, Outputs, Permute, PermuteArgs, Transpose, TransposeArgs, Unary, UnaryArgs,
    Zip, ZipArgs, ZipFn,
};
#[cfg(feature = "gemm")]
pub use gemm::{
    Activation, EpilogueFn, FusedGemm, FusedGemmArgs, Gate, GateArgs, GatedGemm, GatedGemmArgs,
    Gemm, GemmArgs,
};
pub use inputs::{Inputs, IntoSlices, IntoViews};
#[cfg(feature = "moe")]
pub use moe::{
    Experts, GroupedGemm, GroupedGemmArgs, Moe, MoeArgs, Route, RouteArgs, SortByExpert,
    SortByExpertArgs,
};
#[cfg(feature = "norm")]
pub use norm::{
    LayerNorm, LayerNormArgs, RmsNorm, RmsNormArgs, RowFn, Rowwise, RowwiseArgs, Softmax,
    SoftmaxArgs,
};
#[cfg(feature = "quant")]
pub use quant::{
    Code, Dequantize, DequantizeArgs, Grain, PackedGemm, PackedGemmArgs, PackedWeights,
    QuantEpilogueFn, QuantLinear, QuantOptions, QuantOutput, Quantize, QuantizeArgs,
    RmsNormQuantize, RmsNormQuantizeArgs, ScaledGemm, ScaledGemmArgs, SiluMulQuantize,
    SiluMulQuantizeArgs, Weights,
};
#[cfg(feature = "random")]
pub use random::{Bernoulli, BernoulliArgs, Normal, NormalArgs, Philox, Uniform, UniformArgs};
#[cfg(feature = "reduce")]
pub use reduce::{
    Fold, FoldArgs, Reduce, ReduceArgs, ReduceFn, Reduction, Scan, ScanArgs, ScanFn, ScanWith,
    ScanWithArgs,
};
#[cfg(feature = "select")]
pub use select::{
    Compare, CompareArgs, Comparison, Histogram, HistogramArgs, PredicateFn, Scatter, ScatterArgs,
    Select, SelectArgs, SelectIf, SelectIfArgs, Sort, SortArgs, TopK, TopKArgs, Where, WhereArgs,
};
