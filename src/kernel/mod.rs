//! Arguments, kernels and the one launch path.

mod args;
mod choice;
pub(crate) mod compiled;
pub(crate) mod divisor;
mod host;
mod launch;
pub(crate) mod limits;
mod policy;
mod run;
mod tiled;
mod variant;

pub use args::{KernelArgs, OpArgs};
pub use compiled::{Compiled, Functor};
pub use launch::{Checked, Launch};
#[cfg(feature = "tiles")]
pub(crate) use policy::plan;
pub use policy::{Blocks, Geometry, Grids, LaunchPolicy};
pub use run::Running;
pub use tiled::TiledKernel;
pub(crate) use tiled::launch_loaded;
#[cfg(feature = "tiles")]
pub(crate) use tiled::load;
pub use variant::Variant;
