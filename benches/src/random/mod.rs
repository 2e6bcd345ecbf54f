//! Cases that nobody tuned for: drawn from a seed, and summed up by family.

mod draw;
mod summary;

pub use draw::{Draw, FAMILIES, MAX_COUNT};
pub use summary::{speed, summary};
