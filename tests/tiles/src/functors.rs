use tilekit::ops::{
    ColumnSumFn, EpilogueFn, PredicateFn, QuantEpilogueFn, ReduceFn, RowFn, ScanFn, ZipFn,
};
use tilekit::prelude::*;

#[functor(source = "device/functors.hpp")]
pub struct Narrowed;

// SAFETY: the functor touches no memory.
unsafe impl EpilogueFn for Narrowed {
    type Args<'a> = ();
    type Input = f32;
    type Output = f16;

    fn validate(_options: &(), _shape: &[usize]) -> Result<()> {
        Ok(())
    }
}

/// The greater of each result and its argument, for a pair of types that is not built in.
#[functor(source = "device/functors.hpp")]
pub struct AtLeast;

// SAFETY: likewise.
unsafe impl QuantEpilogueFn for AtLeast {
    type Args<'a> = f32;
    type Input = f16;
    type Output = f32;

    fn validate(_least: &f32, _shape: &[usize]) -> Result<()> {
        Ok(())
    }
}

#[functor(source = "device/functors.hpp")]
pub struct PositiveSum;

// SAFETY: likewise.
unsafe impl ReduceFn for PositiveSum {
    type Args<'a> = ();
    type Input = f32;
    type Accumulator = f32;
    type Output = f32;
}

#[functor(source = "device/functors.hpp")]
pub struct SumAndSign;

// SAFETY: likewise.
unsafe impl ZipFn for SumAndSign {
    type Args<'a> = ();
    type Inputs = (f16, i8);
    type Outputs = (f64, bool);
}

#[functor(source = "device/functors.hpp")]
pub struct Affine;

// SAFETY: likewise.
unsafe impl ScanFn for Affine {
    type Args<'a> = ();
    type Element = u64;
}

#[functor(source = "device/functors.hpp")]
pub struct Above;

// SAFETY: likewise.
unsafe impl PredicateFn for Above {
    type Args<'a> = f32;
    type Element = f32;
}

#[derive(KernelArgs)]
pub struct PeakArgs<'a> {
    pub lens: Slice<'a, u32>,
    pub weight: Slice<'a, f32>,
    pub offsets: Slice<'a, i8>,
    pub wide: SliceMut<'a, f32>,
    pub places: Option<SliceMut<'a, i64>>,
}

#[functor(source = "device/peak.hpp")]
pub struct Peak;

// SAFETY: it takes one arg-max and then saves and stores, and `validate` sizes each slice.
unsafe impl RowFn for Peak {
    type Args<'a> = PeakArgs<'a>;
    type Element = bf16;

    const REDUCTIONS: u32 = 2;

    fn validate(args: &Self::Args<'_>, rows: usize, cols: usize) -> Result<()> {
        Error::check_same_len(("lens", args.lens.len()), ("rows", rows))?;
        Error::check_same_len(
            ("places", args.places.as_ref().map_or(rows, SliceMut::len)),
            ("rows", rows),
        )?;
        Error::check_same_len(("weight", args.weight.len()), ("columns", cols))?;
        Error::check_same_len(("offsets", args.offsets.len()), ("x", rows * cols))?;
        Error::check_same_len(("wide", args.wide.len()), ("x", rows * cols))
    }
}

#[functor(source = "device/functors.hpp")]
pub struct ScaleGradient;

// SAFETY: the functor only stores, and `validate` gives each column a weight.
unsafe impl ColumnSumFn for ScaleGradient {
    type Args<'a> = Slice<'a, f32>;
    type Element = f32;

    const REDUCTIONS: u32 = 0;

    fn validate(weight: &Slice<'_, f32>, _rows: usize, cols: usize) -> Result<()> {
        Error::check_same_len(("weight", weight.len()), ("a row", cols))
    }
}
