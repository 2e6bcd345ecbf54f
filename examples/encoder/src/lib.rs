//! Sentence embeddings from a BERT encoder, on tilekit's ops alone.

mod encoder;
mod model;
#[cfg(feature = "pretrained")]
pub mod pretrained;

pub use encoder::Encoder;
pub use model::{Config, Model};
