//! A reduction to one number, with a block primitive and an atomic.

use tilekit::prelude::*;

/// `before` and `after` have one length, and `bits` has one element.
#[derive(KernelArgs)]
pub struct LargestChangeArgs<'a> {
    pub before: Slice<'a, f32>,
    pub after: Slice<'a, f32>,
    pub bits: SliceMut<'a, u32>,
}

/// Raises the `f32` in `bits` to the largest `|after[i] - before[i]|`.
#[kernel(source = "device/largest_change.hpp")]
pub struct LargestChange;

// SAFETY: the loop stays below the one length that `validate` demands, on any grid; the reduction
// takes any whole waves; and the one write is atomic.
unsafe impl TiledKernel for LargestChange {
    type Args<'a> = LargestChangeArgs<'a>;

    const BLOCKS: Blocks = Blocks::WholeWaves;
    const GRIDS: Grids = Grids::AnyLength;

    fn validate(args: &LargestChangeArgs<'_>) -> Result<()> {
        Error::check_same_len(("before", args.before.len()), ("after", args.after.len()))?;
        match args.bits.len() {
            1 => Ok(()),
            len => Err(Error::invalid_argument("bits", format!("has {len} elements, not 1"))),
        }
    }

    fn grid_size(args: &LargestChangeArgs<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(device.grid_capped(args.before.len().div_ceil(8 * block.x as usize), block))
    }
}
