//! Kernels on the tile layer. Each is one C++ source for every device.

mod flash_attention;
mod matmul;

pub use flash_attention::{FlashArgs, FlashAttention};
pub use matmul::{Matmul, MatmulArgs};
