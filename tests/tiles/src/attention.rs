//! Attention's portable kernel at the layouts that no checked device picks by itself.

use tilekit::prelude::*;

#[derive(KernelArgs)]
pub struct RdnaAttentionArgs<'a> {
    /// The queries, keys and values of one causal head, at the scale 1.
    pub x: View<'a, f16>,
    pub out: ViewMut<'a, f16>,
}

#[kernel(source = "device/attention.hpp", GENERATION = [3, 4], archs = ["cpu"], max_threads = 128)]
pub struct RdnaAttention<const GENERATION: u32>;

// SAFETY: both views are one head that fits the kernel, and each block has four waves and 64 rows.
unsafe impl<const GENERATION: u32> TiledKernel for RdnaAttention<GENERATION> {
    type Args<'a> = RdnaAttentionArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        // `syn` refuses this pattern, and the build must find the kernel all the same.
        match args.x.shape() {
            shape @ [1, 1, ..1000, ..=32] if shape == args.out.shape() => Ok(()),
            _ => Err(Error::invalid_argument("x", "must be one small head, as `out` is")),
        }
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(128)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(64).grid_covering(args.x.shape()[2])
    }
}
