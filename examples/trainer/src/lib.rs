//! Trains GPT-2, on tilekit's ops alone.

mod backward;
mod config;
mod forward;
mod model;
#[cfg(feature = "pretrained")]
pub mod pretrained;
mod trainer;

pub use config::Config;
pub use model::{Model, Tensor};
pub use trainer::{Report, Settings, Trainer};
