//! A skeleton and an adapter, made as the built-in ones are.

use tilekit::prelude::*;
use tilekit::{Functor, TileFn};

/// # Safety
/// The functor only does arithmetic on its `float`.
pub unsafe trait PointFn: Functor {}

const SIGN: i8 = 1 - 2;

#[functor(source = "device/negated.hpp", constants = [SIGN])]
pub struct Negated;

// SAFETY: it negates.
unsafe impl PointFn for Negated {}

/// The neighbours that one thread takes.
const RUN: usize = 4;

#[kernel(source = "device/skeletons.hpp", skeleton = PointFn, constants = [RUN], max_threads = 64)]
pub struct InPlace<F>;

// SAFETY: the loop stays within the slice, and each element has one thread.
unsafe impl<F: PointFn> TiledKernel for InPlace<F> {
    type Args<'a> = SliceMut<'a, f32>;

    fn validate(_x: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(x: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(x.len().div_ceil(RUN))
    }
}

#[derive(KernelArgs)]
pub struct GramArgs<'a> {
    pub x: Tiled<'a, f16>,
    /// A matrix for each split.
    pub shares: TiledMut<'a, f32>,
}

#[functor(source = "device/skeletons.hpp", skeleton = PointFn)]
pub struct GramTiles<F>;

// SAFETY: it uses only the layer's copies, and each split stores its own matrix.
unsafe impl<F: PointFn> TileFn for GramTiles<F> {
    type Args<'a> = GramArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(_args: &Self::Args<'_>) -> [usize; 4] {
        [1; 4]
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.shares.dims()[1]
    }
}
