//! A user's kernels: one for the tests to compile from its embedded source, and two plain functions.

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

/// The twin of the struct in `plain.cu`.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable, KernelArgs)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

/// The parameters of `geometry::weigh`.
#[derive(KernelArgs)]
#[allow(missing_docs)]
pub struct WeighArgs<'a> {
    pub points: Slice<'a, Point>,
    pub out: SliceMut<'a, f16>,
    pub len: i32,
}

/// A plain function, built ahead of time.
#[kernel(source = "device/plain.cu", function = "geometry::weigh<__half, 2>")]
pub struct Weigh;

// SAFETY: it touches only indices below `len`, which `validate` holds to both slices.
unsafe impl TiledKernel for Weigh {
    type Args<'a> = WeighArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let fits = args.len as usize <= args.points.len().min(args.out.len());
        if fits { Ok(()) } else { Err(Error::invalid_argument("len", "outgrows a slice")) }
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.len as usize)
    }
}

/// The parameters of `rotate`.
#[derive(KernelArgs)]
#[allow(missing_docs)]
pub struct RotateArgs<'a> {
    pub x: SliceMut<'a, u32>,
    pub rounds: i32,
}

/// A plain function with a grid-wide barrier, built ahead of time.
#[kernel(source = "device/plain.cu", function = "rotate", max_threads = 64)]
pub struct Rotate;

// SAFETY: `validate` gives each thread an element, and barriers part the reads from the writes.
unsafe impl TiledKernel for Rotate {
    type Args<'a> = RotateArgs<'a>;

    const COOPERATIVE: bool = true;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let fits = args.x.len().is_multiple_of(64);
        if fits { Ok(()) } else { Err(Error::invalid_argument("x", "must be whole blocks")) }
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.len())
    }
}
