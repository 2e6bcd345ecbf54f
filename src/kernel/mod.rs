//! Arguments, kernels and the one launch path.

mod args;
pub(crate) mod compiled;
mod launch;
pub(crate) mod limits;
mod policy;
mod run;
mod tiled;
mod variant;

pub use args::{KernelArgs, OpArgs};
pub use compiled::{Compiled, Functor};
pub use launch::Launch;
pub(crate) use launch::{Checked, enqueue_through_launch};
#[cfg(feature = "tiles")]
pub(crate) use policy::plan;
pub use policy::{Blocks, Geometry, Grids, LaunchPolicy};
pub use run::Running;
pub use tiled::TiledKernel;
#[cfg(any(feature = "elementwise", feature = "norm", feature = "reduce"))]
pub(crate) use tiled::launch as launch_borrowed;
pub(crate) use tiled::launch_loaded;
#[cfg(any(feature = "norm", feature = "tiles"))]
pub(crate) use tiled::load;
pub use variant::Variant;
