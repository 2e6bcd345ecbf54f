//! A kernel with many bugs, one at a time.

use tilekit::prelude::*;

/// The header has a function for each.
#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Bug {
    WritePastTheEnd,
    ReadPastTheEnd,
    ReadBeforeTheStart,
    RawPointerOverrun,
    MemcpyOverrun,
    MemsetOverrun,
    SharedIndex,
    SharedPointer,
    DynamicSharedOverrun,
    WriteToAnInput,
    MisalignedLoad,
    MisalignedStore,
    MissingBarrier,
    TileReusedTooSoon,
    SharedLostUpdate,
    AssumesLockstep,
    GlobalRaceInABlock,
    RaceBetweenBlocks,
    FlagWithoutAFence,
    UnwrittenShared,
    BinsNotCleared,
    UnwrittenScratch,
    DifferentBarriers,
    ShuffleInABranch,
    ShuffleAfterAReturn,
    LaneOutsideItsMask,
    Assumes32Lanes,
    VolatileLockstep,
    VolatileLockstepWithFences,
    VolatileAcrossWaves,
    VolatileInACountedLoop,
    AbsentLanesCancel,
    ShuffleFromAnAbsentLane,
    MaximumWithAnAbsentLane,
    CopyNotCommitted,
    CopyWaitsForTooFew,
    CopyWithoutABarrier,
    CopyOverAStageInUse,
}

#[derive(KernelArgs)]
struct PlantedArgs<'a> {
    bug: Bug,
    mended: bool,
    x: Slice<'a, f32>,
    y: SliceMut<'a, f32>,
    scratch: SliceMut<'a, f32>,
}

#[kernel(source = "device/planted.hpp", max_threads = 64)]
struct Planted;

// SAFETY: the mended twins are right for the lengths that `launch` gives them, and its caller
// answers for the bugs.
unsafe impl TiledKernel for Planted {
    type Args<'a> = PlantedArgs<'a>;

    fn validate(_args: &PlantedArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(_args: &PlantedArgs<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(2))
    }

    fn dynamic_shared_bytes(_args: &PlantedArgs<'_>, _block: Dim3, _: &DeviceInfo) -> usize {
        64 * size_of::<f32>()
    }
}

/// Runs a bug or its mended twin, and waits.
///
/// # Safety
/// Unless `mended`, the device is a checked one, or a GPU that this process can lose.
pub unsafe fn launch(stream: &Stream, bug: Bug, mended: bool) -> Result<()> {
    let (x, mut y) = (stream.upload(&[1.0; 100])?, stream.upload(&[0.0; 100])?);
    let mut scratch = stream.scratch(128)?;
    let (x, y, scratch) = (x.as_slice(), y.as_slice_mut(), scratch.as_slice_mut());
    Planted::launch(stream, PlantedArgs { bug, mended, x, y, scratch })?;
    stream.synchronize()
}
