//! Right ways to wait through `volatile` memory, which the checker must not report.

use tilekit::prelude::*;

/// The header has a case for each.
#[derive(Debug, Clone, Copy, KernelArgs)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Idiom {
    FencedFlag,
    FlagTestedOnce,
    Mailbox,
    NeighboursFlags,
    GridBarrier,
}

#[derive(KernelArgs)]
struct FlagsArgs<'a> {
    idiom: Idiom,
    cells: SliceMut<'a, i32>,
    y: SliceMut<'a, i32>,
}

#[kernel(source = "device/flags.hpp", archs = ["cpu"], max_threads = 128)]
struct Flags;

// SAFETY: only `launch` makes the arguments, with a cell for the grid and one for each block.
unsafe impl TiledKernel for Flags {
    type Args<'a> = FlagsArgs<'a>;

    fn validate(_args: &FlagsArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &FlagsArgs<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.y.len() as u32))
    }
}

/// What each of four blocks stores.
pub fn launch(stream: &Stream, idiom: Idiom) -> Result<Vec<i32>> {
    let (mut cells, mut y) = (stream.zeros(5)?, stream.zeros(4)?);
    Flags::launch(stream, FlagsArgs { idiom, cells: cells.as_slice_mut(), y: y.as_slice_mut() })?;
    stream.download(&y)
}
