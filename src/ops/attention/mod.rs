//! Fused attention.

mod args;
mod hopper;
mod op;
mod outline;
mod portable;
mod problem;

pub use args::{AttentionArgs, Causal};
pub use op::Attention;
