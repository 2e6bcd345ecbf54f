//! A Hopper GEMM with many bugs, one at a time.

use tilekit::prelude::*;

/// The header says what each does.
#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
#[allow(missing_docs, reason = "the names say it")]
pub enum PipelineBug {
    WgmmaBeforeTheWait,
    OneWarpSkipsTheWait,
    LoadBeforeTheWait,
    ConsumerKeepsItsPhase,
    ProducerStartsInTheWrongPhase,
    RefillWithoutWaiting,
    ReleaseBeforeWgmmaEnds,
    ReleaseInOneBlock,
    ReadAfterTheRelease,
    AccumulatorsRead,
    AccumulatorsWritten,
    WaitLeavesOneInFlight,
    OperandOverwritten,
    NoCommit,
    NoWgmmaFence,
    HalfAWarpgroup,
    NoProxyFenceBeforeWgmma,
    FenceOnlyInOneThread,
    NoProxyFenceBeforeStore,
    StoreBeforeTheBarrier,
    StagingReused,
    StagingPartlyWritten,
    TooFewBytes,
    TooManyBytes,
    TooManyArrivals,
    NoClusterBarrier,
    ExitWithoutDraining,
    ExitDuringAStore,
    NamedBarrierTooLarge,
    MisalignedTile,
    TooManyRegisters,
    OneThreadShrinks,
    PeersHalfForgotten,
    ExpectsInThePeer,
    None,
}

/// The rows of `a`, the rows of `b`, and the columns of both.
pub const SIZES: [usize; 3] = [512, 64, 320];

/// Only [`multiply`] makes them.
#[derive(KernelArgs)]
pub struct PipelineArgs<'a> {
    bug: PipelineBug,
    a: TensorMap<'a, bf16>,
    b: TensorMap<'a, bf16>,
    c: TensorMapMut<'a, f32>,
}

// nvcc would refuse some of the bugs.
#[kernel(source = "device/pipeline.hpp", archs = ["cpu-checked-sm90"], max_threads = 384)]
struct PlantedPipeline;

/// The same source with no bug compiled in.
#[kernel(source = "device/pipeline.hpp", archs = ["sm_90a"], max_threads = 384, min_blocks = 1)]
pub struct SoundPipeline;

macro_rules! policy {
    () => {
        fn validate(_args: &PipelineArgs<'_>) -> Result<()> {
            Ok(())
        }

        fn block_size(_args: &PipelineArgs<'_>, _device: &DeviceInfo) -> Dim3 {
            Dim3::x(384)
        }

        fn grid_size(_args: &PipelineArgs<'_>, _block: Dim3, _: &DeviceInfo) -> Result<Dim3> {
            Ok(Dim3::x(SIZES[0] as u32 / 128))
        }

        fn dynamic_shared_bytes(_args: &PipelineArgs<'_>, _: Dim3, _: &DeviceInfo) -> usize {
            (80 << 10) + 32
        }

        fn cluster_size(_args: &PipelineArgs<'_>, _device: &DeviceInfo) -> Dim3 {
            Dim3::x(2)
        }
    };
}

// SAFETY: only `multiply` makes the arguments, with the kernel's tiles.
unsafe impl TiledKernel for SoundPipeline {
    type Args<'a> = PipelineArgs<'a>;

    policy!();
}

// SAFETY: likewise, and it runs on a checked device alone, which stops the bugs.
unsafe impl TiledKernel for PlantedPipeline {
    type Args<'a> = PipelineArgs<'a>;

    policy!();
}

/// `a · bᵀ`, with a bug or by the sound kernel.
pub fn multiply(
    stream: &Stream,
    a: &[bf16],
    b: &[bf16],
    bug: Option<PipelineBug>,
) -> Result<Vec<f32>> {
    let [m, n, k] = SIZES;
    let (a, b, mut c) = (stream.upload(a)?, stream.upload(b)?, stream.zeros(m * n)?);
    let args = PipelineArgs {
        bug: bug.unwrap_or(PipelineBug::None),
        a: TensorMap::new(a.view([m, k])?, [128, 64])?,
        b: TensorMap::new(b.view([n, k])?, [32, 64])?,
        c: TensorMapMut::new(c.view_mut([m, n])?, [64, 64])?,
    };
    match bug {
        Some(_) => PlantedPipeline::launch(stream, args)?,
        None => SoundPipeline::launch(stream, args)?,
    }
    stream.download(&c)
}
