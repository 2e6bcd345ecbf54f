//! An epilogue in the GEMM skeleton: scales by row and by column, and the SiLU of a gate.

use tilekit::ops::EpilogueFn;
use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct ScaledGateOptions<'a> {
    pub row_scales: Slice<'a, f32>,
    pub column_scales: Slice<'a, f32>,
    pub gate: View<'a, bf16>,
}

/// `FusedGemm::<ScaledGate>::launch(&stream, FusedGemmArgs::new(options, a, b, c))`.
#[functor(source = "device/scaled_gate.hpp")]
pub struct ScaledGate;

// SAFETY: the functor only reads, and `validate` checks the extent of each of its operands.
unsafe impl EpilogueFn for ScaledGate {
    type Args<'a> = ScaledGateOptions<'a>;
    type Input = bf16;
    type Output = bf16;

    fn validate(options: &Self::Args<'_>, shape: &[usize]) -> Result<()> {
        let (rows, cols) = shape.split_at(shape.len() - 1);
        let rows = rows.iter().product();
        Error::check_same_len(("row_scales", options.row_scales.len()), ("a column", rows))?;
        Error::check_same_len(("column_scales", options.column_scales.len()), ("a row", cols[0]))?;
        if options.gate.shape() != shape {
            let problem = format!("is {:?} and `c` is {shape:?}", options.gate.shape());
            return Err(Error::invalid_argument("gate", problem));
        }
        Ok(())
    }
}
