//! Fills from a counter-based generator.

mod bernoulli;
mod draw;
mod normal;
mod uniform;

pub use bernoulli::{Bernoulli, BernoulliArgs};
pub use draw::Philox;
pub use normal::{Normal, NormalArgs};
pub use uniform::{Uniform, UniformArgs};
