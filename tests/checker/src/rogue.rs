//! A kernel that tries to harm its process.

use tilekit::prelude::*;

/// The header has a case for each.
#[derive(Debug, Clone, Copy, KernelArgs)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Deed {
    SmallFrames,
    LargeFrames,
    Division,
    WildPointer,
    IllegalInstruction,
    Abort,
    Exit,
    Exception,
    LocalOverrun,
    Rounding,
}

#[derive(KernelArgs)]
struct RogueArgs<'a> {
    deed: Deed,
    n: i32,
    y: SliceMut<'a, i32>,
}

#[kernel(source = "device/rogue.hpp", archs = ["cpu"], max_threads = 1024)]
struct Rogue;

// SAFETY: only `launch` makes the arguments, with an element for each thread. The CPU devices stop
// the deeds.
unsafe impl TiledKernel for Rogue {
    type Args<'a> = RogueArgs<'a>;

    fn validate(_args: &RogueArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &RogueArgs<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.y.len() as u32 / BLOCKS)
    }

    fn grid_size(_args: &RogueArgs<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(BLOCKS))
    }
}

const BLOCKS: u32 = 4;

/// What each thread of blocks of that size comes to.
pub fn launch(stream: &Stream, deed: Deed, n: i32, threads: usize) -> Result<Vec<i32>> {
    let mut y = stream.zeros(BLOCKS as usize * threads)?;
    Rogue::launch(stream, RogueArgs { deed, n, y: y.as_slice_mut() })?;
    stream.download(&y)
}
