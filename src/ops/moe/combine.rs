//! Each token's weighted sum of its experts' results.

use crate::ops::axes::PACK_BYTES;
use crate::prelude::*;

/// `rows` are `pitch` apart, a multiple of 16 bytes, and all written. `places` has the row of each weight, or -1.
#[derive(KernelArgs)]
pub struct CombineExpertsArgs<'a, T: Element> {
    pub pitch: usize,
    pub rows: Slice<'a, T>,
    pub places: Slice<'a, i32>,
    pub weights: View<'a, f32>,
    pub y: ViewMut<'a, T>,
}

#[kernel(source = "device/ops/moe/combine.hpp", T = [f16, bf16], max_threads = 256)]
pub struct CombineExperts<T>;

// SAFETY: only the layer makes the arguments, with places from its own sort, in scratch memory that no caller
// sees. Each thread writes its own pack of `y`.
unsafe impl<T: Element> TiledKernel for CombineExperts<T> {
    type Args<'a> = CombineExpertsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        let packs = args.y.shape()[0] * args.pitch * size_of::<T>() / PACK_BYTES;
        Ok(device.grid_capped(packs.div_ceil(block.x as usize), block))
    }
}
