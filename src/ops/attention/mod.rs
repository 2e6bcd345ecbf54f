//! Fused attention.

mod args;
mod launch;
mod op;
mod outline;
mod tiles;
mod tiling;

pub use args::{AttentionArgs, Causal};
pub use op::Attention;
