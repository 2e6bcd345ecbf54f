//! Fused attention, and what a decoder needs around it.

pub(super) mod args;
pub(super) mod check;
mod decode;
mod family;
mod fused;
mod host;
mod launch;
mod op;
mod outline;
mod plan;
mod problem;
mod rope;
mod rope_kernels;
mod rope_table;
mod route;
mod sample;
mod staged;
mod tiles;
mod tiling;
mod widths;

pub use args::{AttentionArgs, Causal};
pub use fused::{FusedAttention, FusedAttentionArgs, ScoreFn};
pub use op::Attention;
pub use rope::{Pairing, Rope, RopeArgs, Rotation};
pub use rope_table::{rope_frequencies, rope_table};
pub use sample::{Sample, SampleArgs};
