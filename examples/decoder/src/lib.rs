//! Llama-family language models with continuous batching over a paged cache, on tilekit's ops alone.

mod config;
mod engine;
mod forward;
mod model;
#[cfg(feature = "pretrained")]
pub mod pretrained;
mod seeded;
mod step;

pub use config::{Config, Llama3Scaling};
pub use engine::{Engine, Limits, Request, Token};
pub use model::{Model, Number, WeightFormat};
pub use step::Sampling;
