//! A user's kernel, for the tests to compile from its embedded source.

use tilekit::prelude::*;

/// The arguments of [`Offset`].
#[derive(KernelArgs)]
pub struct OffsetArgs<'a> {
    /// Changed in place.
    pub x: SliceMut<'a, i32>,
}

/// Adds 7 on the CPU and 8 on a GPU, each from a header outside its own folder.
#[kernel(source = "device/nested/offset.hpp")]
pub struct Offset;

// SAFETY: the functor touches only indices below `x.len()`.
unsafe impl TiledKernel for Offset {
    type Args<'a> = OffsetArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.len())
    }
}
