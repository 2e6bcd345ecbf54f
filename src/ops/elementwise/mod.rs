//! Elementwise ops on views, and data movement.

mod binary;
mod boxes;
mod cast;
mod clamp;
mod gather;
mod gather_elements;
pub(super) mod indices;
mod operands;
mod patches;
mod permute;
mod skeleton;
mod unary;
mod zip;
mod zip_operands;

pub use binary::{Binary, BinaryArgs, Operator};
pub use cast::{Cast, CastArgs};
pub use clamp::{Clamp, ClampArgs};
pub use gather::{Gather, GatherArgs};
pub use gather_elements::{GatherElements, GatherElementsArgs};
pub use permute::{Permute, PermuteArgs, Transpose, TransposeArgs};
pub use skeleton::{Broadcast, BroadcastArgs, BroadcastFn};
pub use unary::{Function, Unary, UnaryArgs};
pub use zip::{Zip, ZipArgs, ZipFn};
pub use zip_operands::{IntoOperands, IntoViewsMut, Operands, Outputs};
