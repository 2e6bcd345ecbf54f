//! Matrix products, over one skeleton that takes an epilogue.

mod cost;
mod doubles;
mod epilogue;
mod few;
pub(super) mod finish;
mod hopper;
mod host;
pub(super) mod linear;
mod portable;
pub(super) mod problem;
mod route;
mod shallow;
mod skeleton;
mod small;
mod thin;

pub use epilogue::EpilogueFn;
pub use linear::{Activation, Gemm, GemmArgs};
pub use skeleton::{FusedGemm, FusedGemmArgs};
