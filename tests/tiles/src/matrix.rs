//! Kernels that use the matrix instructions and TMA themselves, as a user's would.

use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct ProductArgs<'a> {
    pub a: View<'a, bf16>,
    pub b: View<'a, bf16>,
    pub c: ViewMut<'a, f32>,
}

#[kernel(source = "device/product.hpp", max_threads = 64)]
pub struct Native;

/// The layouts that no checked device picks by itself, and a wrong one.
#[kernel(source = "device/emulated.hpp", LAYOUT = [0, 1, 2, 3], archs = ["cpu"], max_threads = 32)]
pub struct Emulated<const LAYOUT: u32>;

fn validate(args: &ProductArgs<'_>) -> Result<()> {
    // `syn` refuses the first pattern, and the build must find the kernels all the same.
    match (args.a.shape(), args.b.shape()) {
        (&[m @ ..1000, k], &[n @ ..=1000, inner]) if k == inner && args.c.shape() == [m, n] => {
            Ok(())
        }
        _ => Err(Error::invalid_argument("c", "must be the product of two small matrices")),
    }
}

fn tiles(args: &ProductArgs<'_>) -> Result<Dim3> {
    let shape = args.c.shape();
    Dim3::x(1).grid_covering(shape[0].div_ceil(32) * shape[1].div_ceil(32))
}

// SAFETY: the operands have matching shapes, and each block has one wave and a tile.
unsafe impl TiledKernel for Native {
    type Args<'a> = ProductArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        validate(args)
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(device.wave_size)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        tiles(args)
    }
}

// SAFETY: as for `Native`. The wrong layout, too, stays within its tile.
unsafe impl<const LAYOUT: u32> TiledKernel for Emulated<LAYOUT> {
    type Args<'a> = ProductArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        validate(args)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        tiles(args)
    }
}

#[derive(KernelArgs)]
pub struct MirrorArgs<'a> {
    tiles: u32,
    x: TensorMap<'a, u32>,
    y: TensorMapMut<'a, u32>,
}

impl<'a> MirrorArgs<'a> {
    pub fn new(x: View<'a, u32>, y: ViewMut<'a, u32>) -> Result<Self> {
        let (shape, x, y) = (x, TensorMap::new(x, [8, 4])?, TensorMapMut::new(y, [8, 4])?);
        Ok(Self { tiles: shape.shape()[0].div_ceil(8) as u32, x, y })
    }
}

#[kernel(source = "device/mirror.hpp", archs = ["sm_90a"], max_threads = 32)]
pub struct Mirror;

// SAFETY: `new` gives the maps the kernel's tile, and TMA keeps within their views.
unsafe impl TiledKernel for Mirror {
    type Args<'a> = MirrorArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.tiles))
    }
}
