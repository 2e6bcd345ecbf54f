//! Narrow types: quantization, and products of operands with scales.

mod code;
mod dequantize;
mod epilogue;
mod few;
mod finish;
mod fused;
mod gemv;
mod grain;
pub(super) mod linear;
mod pack;
mod packed;
mod packed_kernel;
mod quantize;
mod row_formulas;
mod scaled;
pub(super) mod scaled_kernel;
pub(super) mod scaled_operands;
mod strips;
pub(super) mod tiling;
mod unpack;
mod weights;

pub use code::Code;
pub use dequantize::{Dequantize, DequantizeArgs};
pub use epilogue::QuantEpilogueFn;
pub use fused::{RmsNormQuantize, RmsNormQuantizeArgs, SiluMulQuantize, SiluMulQuantizeArgs};
pub use grain::Grain;
pub use linear::{QuantLinear, QuantOptions, QuantOutput};
pub use pack::PackedWeights;
pub use packed::{PackedGemm, PackedGemmArgs};
pub use quantize::{Quantize, QuantizeArgs};
pub use scaled::{ScaledGemm, ScaledGemmArgs};
pub use weights::Weights;
