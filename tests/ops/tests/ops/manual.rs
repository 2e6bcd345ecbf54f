//! The manual's table of ops is right.

use tilekit::ops::*;
use tilekit::prelude::*;

fn assert_listed(op: &str, variants: &[Variant]) {
    let mut rows =
        include_str!("../../../../docs/ops.md").lines().map(|line| Vec::from_iter(line.split('|')));
    let row = rows.find(|cells| cells.len() == 9 && cells[2].contains(&format!("`{op}`")));
    let names = Vec::from_iter(variants.iter().map(|it| it.name()).filter(|_| variants.len() > 1));
    assert_eq!(row.map(|cells| cells[7].trim()), Some(&*names.join(", ")), "for `{op}`");
}

#[test]
fn each_op_is_listed_with_its_variants() {
    macro_rules! ops {
        ($($arguments:tt: $($op:ident)*;)*) => {$($(ops!($op $arguments);)*)*};
        ($op:ident [$($argument:tt)*]) => { assert_listed(stringify!($op), $op::<$($argument)*>::VARIANTS) };
    }
    ops! {
        [f16]: VectorAdd VectorMul ScalarAdd Fill Iota Binary Unary Clamp Transpose Permute Reduce Scan;
        [f16]: Compare Where Sort TopK Select Histogram Uniform Normal Bernoulli Softmax LayerNorm RmsNorm;
        [f16]: Gemm GatedGemm Gate Route Moe Attention Rope Sample Conv Pool AttentionBackward Dropout;
        [f16]: LayerNormBackward RmsNormBackward SoftmaxBackward ActivationBackward GateBackward;
        [f16, f32]: Cast;
        [f16, i32]: Gather GatherElements Scatter EmbeddingBackward CrossEntropy;
        [f16, i8]: Quantize RmsNormQuantize SiluMulQuantize;
        [i8, f16]: Dequantize;
        [QuantLinear<f16, f16, f16>]: ScaledGemm PackedGemm GroupedGemm;
        [f32, f32, 1]: AdamW;
    }
    assert_listed("SortByExpert", SortByExpert::VARIANTS);
}
