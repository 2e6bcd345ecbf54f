//! What generated code names. It is no part of the API.

pub use tilekit_model::wire;

pub use crate::backend::ArgName;
pub use crate::element::Storage;
pub use crate::image::{Aligned, Image, Instance, Program, Source};
pub use crate::kernel::compiled::{
    Entry, entries_at, first_true, instance_name, only_instance, skeleton_instance,
};
pub use crate::kernel::{Compiled, Functor, KernelArgs, OpArgs, TiledKernel};
pub use crate::runtime::{Lowering, Region, Tagger};
