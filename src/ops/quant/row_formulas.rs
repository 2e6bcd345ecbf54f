//! The row formulas that end in 8-bit codes.

use super::code::CodeType;
use crate::ops::RowFn;
use crate::ops::checks::{check_epsilon, check_one_each, check_single};
use crate::prelude::*;

/// Where a row's codes go, with one of `scales` and `scale`.
#[derive(Debug, KernelArgs)]
pub struct RowCodes<'a> {
    pub code: CodeType,
    pub q: SliceMut<'a, u8>,
    pub scales: Option<SliceMut<'a, f32>>,
    pub scale: Option<Slice<'a, f32>>,
}

#[derive(Debug, KernelArgs)]
pub struct QuantizeRowOptions<'a, T: Element> {
    /// For the norm alone.
    pub epsilon: f32,
    pub weight: Option<Slice<'a, T>>,
    pub to: RowCodes<'a>,
}

impl<T: Element> QuantizeRowOptions<'_, T> {
    fn check(&self, rows: usize, cols: usize) -> Result<()> {
        check_epsilon(self.epsilon)?;
        check_one_each("weight", self.weight.as_ref().map(Slice::len), cols, "columns")?;
        check_one_each("q", Some(self.to.q.len()), rows * cols, "elements")?;
        check_one_each("scales", self.to.scales.as_ref().map(SliceMut::len), rows, "rows")?;
        check_single("scale", self.to.scale.as_ref().map(Slice::len))
    }
}

#[functor(source = "device/ops/quant/rows.hpp", T = [f32, f16, bf16])]
pub struct QuantizeRow<T>;

// SAFETY: the functor reduces once, saves and stores, and `validate` checks each slice's length.
unsafe impl<T: Float> RowFn for QuantizeRow<T> {
    type Args<'a> = QuantizeRowOptions<'a, T>;
    type Element = T;

    const REDUCTIONS: u32 = 1;

    fn validate(options: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        options.check(rows, cols)
    }
}

#[functor(source = "device/ops/quant/rows.hpp", T = [f16, bf16])]
pub struct RmsNormQuantizeRow<T>;

// SAFETY: the same, but that it reduces twice and then refines.
unsafe impl<T: Float> RowFn for RmsNormQuantizeRow<T> {
    type Args<'a> = QuantizeRowOptions<'a, T>;
    type Element = T;

    const REDUCTIONS: u32 = 2;

    fn validate(options: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        options.check(rows, cols)
    }
}

#[functor(source = "device/ops/quant/rows.hpp", T = [f16, bf16])]
pub struct SiluMulQuantizeRow<T>;

// SAFETY: as for `QuantizeRow`.
unsafe impl<T: Float> RowFn for SiluMulQuantizeRow<T> {
    type Args<'a> = QuantizeRowOptions<'a, T>;
    type Element = T;

    const REDUCTIONS: u32 = 1;

    fn validate(options: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        options.check(rows, cols)
    }
}
