//! Matrix products, over one skeleton that takes an epilogue.

pub(super) mod cost;
mod doubles;
pub(super) mod epilogue;
pub(super) mod few;
pub(super) mod finish;
mod gate;
mod gated;
mod gemv;
mod hopper;
mod host;
pub(super) mod linear;
mod portable;
pub(super) mod problem;
mod route;
mod shallow;
mod skeleton;
mod slim;
mod small;
mod thin;

pub use epilogue::EpilogueFn;
pub use gate::{Gate, GateArgs};
pub use gated::{GatedGemm, GatedGemmArgs};
pub use linear::{Activation, Gemm, GemmArgs};
pub use skeleton::{FusedGemm, FusedGemmArgs};
