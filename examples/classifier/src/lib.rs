//! A ResNet, on tilekit's ops alone.

mod layer;
mod model;
#[cfg(feature = "pretrained")]
pub mod picture;
#[cfg(feature = "pretrained")]
pub mod pretrained;
mod seeded;

pub use model::{Config, Model};
pub use seeded::seeded;
