//! The kernel that drives the ROCm back end through a stand-in HIP library.

use tilekit::prelude::*;

/// `y = y * keep + x + offset`, wrapping. The order of the fields makes padding.
#[derive(KernelArgs)]
#[allow(missing_docs)]
pub struct BlendArgs<'a> {
    pub keep: u8,
    pub x: Slice<'a, u32>,
    pub offset: u16,
    pub y: SliceMut<'a, u32>,
    /// Blocks to launch.
    pub blocks: u32,
}

impl<'a> BlendArgs<'a> {
    /// Adds `x` to `y`.
    pub fn new(x: impl Into<Slice<'a, u32>>, y: impl Into<SliceMut<'a, u32>>) -> Self {
        Self { keep: 1, x: x.into(), offset: 0, y: y.into(), blocks: 3 }
    }
}

/// See [`BlendArgs`].
#[kernel(source = "device/blend.hpp", max_threads = 128)]
pub struct Blend;

// SAFETY: the functor touches only indices below `x.len()`, and `validate` makes `y` no shorter.
unsafe impl TiledKernel for Blend {
    type Args<'a> = BlendArgs<'a>;

    fn validate(args: &BlendArgs<'_>) -> Result<()> {
        if args.y.len() < args.x.len() {
            return Err(Error::invalid_argument("y", "is shorter than `x`"));
        }
        Ok(())
    }

    fn grid_size(args: &BlendArgs<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.blocks))
    }
}

/// [`Blend`] in a cooperative launch.
#[kernel(source = "device/blend.hpp", functor = "Blend", max_threads = 128)]
pub struct BlendTogether;

// SAFETY: as for `Blend`.
unsafe impl TiledKernel for BlendTogether {
    type Args<'a> = BlendArgs<'a>;

    const COOPERATIVE: bool = true;

    fn validate(args: &BlendArgs<'_>) -> Result<()> {
        <Blend as TiledKernel>::validate(args)
    }

    fn grid_size(args: &BlendArgs<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.blocks))
    }
}
