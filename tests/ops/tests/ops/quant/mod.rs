//! The narrow types, quantization, and products with scales or packed weights.

mod fused;
mod packed;
mod quantize;
pub mod scaled;
mod types;
