//! What training needs beside the forward ops.

mod activation;
mod adamw;
mod adamw_kernels;
mod attention;
mod attention_kernels;
mod column_plan;
mod column_sums;
mod cross_entropy;
mod cross_entropy_kernels;
mod dropout;
mod embedding;
mod indices;
mod norm;
mod softmax;

pub use activation::{ActivationBackward, ActivationBackwardArgs, GateBackward, GateBackwardArgs};
pub use adamw::{AdamW, AdamWArgs, Parameter};
pub use attention::{AttentionBackward, AttentionBackwardArgs};
pub use column_sums::{ColumnSumFn, ColumnSums, ColumnSumsArgs};
pub use cross_entropy::{CrossEntropy, CrossEntropyArgs};
pub use dropout::{Dropout, DropoutArgs};
pub use embedding::{EmbeddingBackward, EmbeddingBackwardArgs};
pub use norm::{LayerNormBackward, LayerNormBackwardArgs, RmsNormBackward, RmsNormBackwardArgs};
pub use softmax::{SoftmaxBackward, SoftmaxBackwardArgs};
