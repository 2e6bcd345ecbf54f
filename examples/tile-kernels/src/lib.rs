//! Kernels on the tile layer. Each is one C++ source for every device.

mod flash_attention;
mod gated_mlp;
mod matmul;

pub use flash_attention::{FlashArgs, FlashAttention};
pub use gated_mlp::{GatedMlp, GatedMlpArgs};
pub use matmul::{Matmul, MatmulArgs};
