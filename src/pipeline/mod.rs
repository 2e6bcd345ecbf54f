//! The skeleton of the tile layer's kernels.

mod cost;
mod exports;
mod grid;
mod groups;
mod launch;
mod skeleton;
mod stand_ins;
mod tiling;

pub use groups::GroupTiles;
pub use skeleton::{Pipelined, TileFn, TilePolicy};
pub use tiling::{Tiling, Tilings};
