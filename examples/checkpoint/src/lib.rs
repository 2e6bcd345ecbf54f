//! A trained model's files, from the Hugging Face hub or from a folder.
#![cfg(feature = "pretrained")]

mod source;
mod tensors;

pub use source::{Source, parse};
pub use tensors::Tensors;
pub use tokenizers;
