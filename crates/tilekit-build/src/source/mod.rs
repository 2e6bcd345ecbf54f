//! Reads a package's Rust source for its kernels and their arguments.

mod cfg;
mod constants;
mod impls;
mod names;
mod outline;
mod roots;
mod types;

pub use cfg::Cfg;
pub use names::{Crates, Found};
pub use outline::Outliner;
pub use roots::Roots;
pub use types::{Resolver, Ty};
