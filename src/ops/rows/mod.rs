//! Ops on whole rows: softmax and the norms, over one skeleton.

#[macro_use]
mod operands;

mod few;
mod layer_norm;
mod plan;
mod rms_norm;
mod skeleton;
mod softmax;

pub use layer_norm::{LayerNorm, LayerNormArgs};
pub use rms_norm::{RmsNorm, RmsNormArgs};
pub use skeleton::{RowFn, Rowwise, RowwiseArgs};
pub use softmax::{Softmax, SoftmaxArgs};
