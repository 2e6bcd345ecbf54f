//! Fused attention.

mod args;
mod decode;
mod launch;
mod op;
mod outline;
mod tiles;
mod tiling;

pub use args::{AttentionArgs, Causal};
pub use op::Attention;
