//! A fused op in the row skeleton: an RMS norm, gated by the SiLU of a second input.

use tilekit::ops::RowFn;
use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct GatedNormOptions<'a, T: Element> {
    pub weight: Slice<'a, T>,
    pub epsilon: f32,
}

/// `Rowwise::<GatedNorm<T>>::launch(&stream, RowwiseArgs::new(options, x, y).second(gate))`.
#[functor(source = "device/gated_norm.hpp", T = [f32, bf16])]
pub struct GatedNorm<T>;

// SAFETY: the functor reduces once and then stores, and `validate` gives each column a weight.
unsafe impl<T: Float> RowFn for GatedNorm<T> {
    type Args<'a> = GatedNormOptions<'a, T>;
    type Element = T;

    const REDUCTIONS: u32 = 1;

    fn validate(options: &Self::Args<'_>, _rows: usize, cols: usize) -> Result<()> {
        Error::check_same_len(("weight", options.weight.len()), ("a row", cols))
    }
}
