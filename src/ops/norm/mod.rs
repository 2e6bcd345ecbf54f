//! Ops on whole rows: softmax and the norms, over one skeleton.

mod few;
mod formula;
mod layer_norm;
mod macros;
mod operands;
mod plan;
mod rms_norm;
mod skeleton;
mod softmax;

pub use formula::RowFn;
pub use layer_norm::{LayerNorm, LayerNormArgs};
pub use rms_norm::{RmsNorm, RmsNormArgs};
pub use skeleton::{Rowwise, RowwiseArgs};
pub use softmax::{Softmax, SoftmaxArgs};
