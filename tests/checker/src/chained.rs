//! A scan in one pass, in which each block spins on the flag of the block before it.

use tilekit::prelude::*;

/// Which block takes which part.
#[derive(Clone, Copy, KernelArgs)]
pub enum Order {
    /// In the order in which they start.
    Ticket,
    /// That is a bug: a block may wait for one that cannot start.
    BlockIndex,
}

#[derive(KernelArgs)]
struct ChainedScanArgs<'a> {
    x: Slice<'a, u32>,
    y: SliceMut<'a, u32>,
    flags: SliceMut<'a, u32>,
    by_atomic: bool,
    order: Order,
}

#[kernel(source = "device/chained.hpp", max_threads = 256)]
struct ChainedScan;

// SAFETY: only `scan` launches it, with `y` as long as `x` and a cleared flag for each block,
// and one more for the tickets.
unsafe impl TiledKernel for ChainedScan {
    type Args<'a> = ChainedScanArgs<'a>;

    fn validate(_args: &ChainedScanArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &ChainedScanArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.len())
    }
}

/// The running sums. A block polls with an atomic, or else with a `volatile` read.
pub fn scan(stream: &Stream, numbers: &[u32], by_atomic: bool, order: Order) -> Result<Vec<u32>> {
    let (x, mut y) = (stream.upload(numbers)?, stream.scratch(numbers.len())?);
    let mut flags = stream.zeros(numbers.len().div_ceil(256) + 1)?;
    let (x, flags) = (x.as_slice(), flags.as_slice_mut());
    ChainedScan::launch(
        stream,
        ChainedScanArgs { x, y: y.as_slice_mut(), flags, by_atomic, order },
    )?;
    stream.download(&y)
}
