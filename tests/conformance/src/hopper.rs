//! Kernels that use each instruction that `cpu-checked-sm90` emulates.

use tilekit::prelude::*;

#[derive(KernelArgs, Debug, Clone, Copy)]
pub enum Move {
    CpAsync,
    CpAsyncZeroFill,
    CpAsyncPredicated,
    CpAsyncElements,
    Ldmatrix,
    Stmatrix,
    NamedBarriers,
    Mbarriers,
    StAsync,
}

/// Two clusters of four blocks.
pub const THREADS: usize = 8 * 128;

#[derive(KernelArgs)]
pub struct MovesArgs<'a> {
    pub instruction: Move,
    pub x: Slice<'a, u32>,
    pub y: SliceMut<'a, u32>,
}

#[kernel(source = "device/hopper/moves.hpp", archs = ["sm_90a"], max_threads = 128)]
pub struct Moves;

// SAFETY: `validate` gives each thread its words, and the suite passes whole buffers.
unsafe impl TiledKernel for Moves {
    type Args<'a> = MovesArgs<'a>;

    fn validate(args: &MovesArgs<'_>) -> Result<()> {
        Error::check_same_len(("x", args.x.len()), ("the grid's words", 8 * THREADS))?;
        Error::check_same_len(("x", args.x.len()), ("y", args.y.len()))
    }

    fn grid_size(_: &MovesArgs<'_>, block: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(THREADS)
    }

    fn cluster_size(_: &MovesArgs<'_>, _: &DeviceInfo) -> Dim3 {
        Dim3::x(4)
    }
}

#[derive(KernelArgs)]
pub struct TmaArgs<'a, T: Element> {
    pub blocks: u32,
    /// Of the tile, from a multiple of 1,024 bytes.
    pub offset: u32,
    pub from: [i32; 4],
    pub to: [i32; 4],
    /// The tile's bytes in each block.
    pub shown: SliceMut<'a, u8>,
    pub x: TensorMap<'a, T>,
    pub y: TensorMapMut<'a, T>,
}

#[kernel(source = "device/hopper/tma.hpp", T = [u8, f16, u32, i64], archs = ["sm_90a"], max_threads = 64)]
pub struct Tma<T>;

// SAFETY: the suite gives both maps one tile, whose bytes `shown` has for each of one or two blocks.
unsafe impl<T: Element> TiledKernel for Tma<T> {
    type Args<'a> = TmaArgs<'a, T>;

    fn validate(_: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.blocks))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> usize {
        args.offset as usize + args.shown.len() / args.blocks as usize
    }

    fn cluster_size(args: &Self::Args<'_>, _: &DeviceInfo) -> Dim3 {
        Dim3::x(args.blocks)
    }
}

#[derive(KernelArgs)]
pub struct WgmmaArgs<'a, T: Element> {
    pub cols: u32,
    /// Of A and of B.
    pub k_major: [bool; 2],
    pub adds: bool,
    pub memory: Slice<'a, T>,
    /// Sixteen for each thread, or none if A is in shared memory.
    pub a_registers: Slice<'a, u32>,
    /// Each thread's accumulators.
    pub sums: SliceMut<'a, f32>,
}

#[kernel(source = "device/hopper/wgmma.hpp", T = [f16, bf16], archs = ["sm_90a"], max_threads = 128)]
pub struct Wgmma<T>;

// SAFETY: the suite gives whole operands, and `validate` covers the accumulators.
unsafe impl<T: Element> TiledKernel for Wgmma<T> {
    type Args<'a> = WgmmaArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("sums", args.sums.len()), ("the product", 64 * args.cols as usize))
    }

    fn grid_size(_: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> usize {
        2 * args.memory.len()
    }
}

#[derive(KernelArgs)]
pub struct WideArgs<'a> {
    /// The image of 64 rows of A and 16 of B, each of 32 floats.
    pub memory: Slice<'a, f32>,
    /// Eight accumulators for each thread.
    pub tf32: SliceMut<'a, f32>,
    /// Each thread's four elements of A and four of B, which become its eight sums.
    pub doubles: SliceMut<'a, f64>,
}

#[kernel(source = "device/hopper/wide.hpp", archs = ["sm_90a"], max_threads = 128)]
pub struct Wide;

// SAFETY: `validate` covers the operands and each thread's sums.
unsafe impl TiledKernel for Wide {
    type Args<'a> = WideArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("memory", args.memory.len()), ("the operands", 80 * 32))?;
        Error::check_same_len(("tf32", args.tf32.len()), ("the sums", 8 * 128))?;
        Error::check_same_len(("doubles", args.doubles.len()), ("the sums", 8 * 128))
    }

    fn grid_size(_: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _: Dim3, _: &DeviceInfo) -> usize {
        4 * args.memory.len()
    }
}
