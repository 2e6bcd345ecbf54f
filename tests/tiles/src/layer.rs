//! Kernels on windows, tiles, reductions and scans.

use tilekit::ops::BroadcastFn;
use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct ComposeArgs<'a> {
    pub x: Slice<'a, u32>,
    /// Eight results for each element.
    pub y: SliceMut<'a, u32>,
}

#[kernel(source = "device/layer.hpp", max_threads = 1024)]
pub struct Compose;

// SAFETY: the one block is whole waves, and `validate` gives each element its results.
unsafe impl TiledKernel for Compose {
    type Args<'a> = ComposeArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("y", args.y.len()), ("8 for each of `x`", 8 * args.x.len()))
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x((args.x.len().clamp(1, 1024) as u32).next_multiple_of(device.wave_size))
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}

#[derive(KernelArgs)]
pub struct TurnArgs<'a> {
    pub x: View<'a, bf16>,
    pub z: View<'a, bf16>,
    pub y: ViewMut<'a, bf16>,
}

#[kernel(source = "device/layer.hpp", max_threads = 256)]
pub struct TurnAndSubtract;

// SAFETY: each window keeps to its matrix, and the shapes match.
unsafe impl TiledKernel for TurnAndSubtract {
    type Args<'a> = TurnArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let shape = args.y.shape();
        let fits = shape.len() == 2 && args.x.t().shape() == shape && args.z.shape() == shape;
        fits.then_some(()).ok_or_else(|| Error::invalid_argument("y", "has the wrong shape"))
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let tiles = |axis: usize| Dim3::x(64).grid_covering(args.y.shape()[axis]).map(|it| it.x);
        // The last windows lie wholly outside.
        Ok(Dim3::xy(tiles(1)? + 1, tiles(0)? + 1))
    }
}

#[functor(source = "device/layer.hpp")]
pub struct Choose;

// SAFETY: the functor touches no memory.
unsafe impl BroadcastFn for Choose {
    type Args<'a> = f32;
    type Inputs = (u8, f16, f32);
    type Output = f32;
}
