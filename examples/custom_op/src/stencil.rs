//! A 2-D stencil, through shared memory with a halo.

use tilekit::prelude::*;

/// `x` and `y` are matrices of one shape, at any strides.
#[derive(KernelArgs)]
pub struct StencilArgs<'a> {
    pub x: View<'a, f32>,
    pub y: ViewMut<'a, f32>,
}

/// Each inner element of `y` is the mean of its four neighbours in `x`. The border is copied.
#[kernel(source = "device/stencil.hpp", max_threads = 256)]
pub struct Stencil;

// SAFETY: the block is the functor's tile, every index is tested against the one shape that
// `validate` demands, and a barrier parts the writes of the tile from its reads.
unsafe impl TiledKernel for Stencil {
    type Args<'a> = StencilArgs<'a>;

    fn validate(args: &StencilArgs<'_>) -> Result<()> {
        let (x, y) = (args.x.shape(), args.y.shape());
        if x.len() != 2 || x != y {
            let problem = format!("is {x:?} and `y` is {y:?}; they must be matrices of one shape");
            return Err(Error::invalid_argument("x", problem));
        }
        Ok(())
    }

    fn block_size(_args: &StencilArgs<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(32, 8)
    }

    fn grid_size(args: &StencilArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let tiles = block.grid_covering_xy(args.x.shape()[1], args.x.shape()[0])?;
        Dim3::x(1).grid_covering(tiles.count() as usize)
    }
}
