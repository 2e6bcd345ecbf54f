//! The skeleton of the tile layer's kernels.

mod launch;
mod skeleton;
mod stand_ins;

pub use skeleton::{Pipelined, TileFn, TilePolicy};
