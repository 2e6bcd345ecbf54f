//! Kernels that make the runtime's behaviour visible.
#![allow(missing_docs)]

use tilekit::prelude::*;

/// A CUDA driver that has `cuInit` alone.
pub const PARTIAL_DRIVER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/partial_driver.so"));

#[derive(KernelArgs)]
pub struct SlowSumArgs<'a> {
    pub x: Slice<'a, u32>,
    /// Of about 0.1 ms each on a GPU.
    pub naps: u32,
    pub total: SliceMut<'a, u32>,
}

#[kernel(source = "device/probes.hpp", max_threads = 64)]
pub struct SlowSum;

// SAFETY: it reads below `x`'s length, and adds to the one element of `total` atomically.
unsafe impl TiledKernel for SlowSum {
    type Args<'a> = SlowSumArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("total", args.total.len()), ("a sum", 1))
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}

#[derive(KernelArgs)]
pub struct IncrementArgs<'a> {
    pub x: SliceMut<'a, u32>,
}

#[kernel(source = "device/probes.hpp", max_threads = 512)]
pub struct Increment;

// SAFETY: each thread of a line touches its own element, if there is one.
unsafe impl TiledKernel for Increment {
    type Args<'a> = IncrementArgs<'a>;

    const BLOCKS: Blocks = Blocks::AnyLine;
    const GRIDS: Grids = Grids::Longer;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.len())
    }
}

#[derive(KernelArgs)]
pub struct RelayArgs<'a> {
    pub from: Slice<'a, u32>,
    pub to: SliceMut<'a, u32>,
}

#[kernel(source = "device/probes.hpp", max_threads = 256)]
pub struct Relay;

// SAFETY: it stays below `to`'s length, and `validate` makes `from` as long.
unsafe impl TiledKernel for Relay {
    type Args<'a> = RelayArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("from", args.from.len()), ("to", args.to.len()))
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.to.len())
    }
}

/// Declares a kernel that touches no memory, and runs as one block.
macro_rules! one_block {
    () => {
        fn validate(_args: &Self::Args<'_>) -> Result<()> {
            Ok(())
        }

        fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
            Ok(Dim3::x(1))
        }
    };
}

#[kernel(source = "device/probes.hpp", max_threads = 1)]
pub struct Trap;

// SAFETY: it touches no memory.
unsafe impl TiledKernel for Trap {
    type Args<'a> = IncrementArgs<'a>;

    one_block!();
}

/// Built for no device that exists here.
#[kernel(source = "device/probes.hpp", functor = "Trap", archs = ["sm_121a"], max_threads = 1)]
pub struct Elsewhere;

// SAFETY: it touches no memory.
unsafe impl TiledKernel for Elsewhere {
    type Args<'a> = IncrementArgs<'a>;

    one_block!();
}

#[derive(KernelArgs)]
pub struct SharedEndsArgs<'a> {
    pub dynamic_bytes: usize,
    pub out: SliceMut<'a, u32>,
}

#[kernel(source = "device/probes.hpp", max_threads = 4)]
pub struct SharedEnds;

// SAFETY: four threads write four elements, and there is a word of dynamic shared memory.
unsafe impl TiledKernel for SharedEnds {
    type Args<'a> = SharedEndsArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        if args.dynamic_bytes < 4 {
            return Err(Error::invalid_argument("dynamic_bytes", "must hold a word"));
        }
        Error::check_same_len(("out", args.out.len()), ("the block", 4))
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        args.dynamic_bytes
    }
}

/// The caller dictates the policy.
#[derive(KernelArgs)]
pub struct ShapedArgs<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: u32,
    pub threads: SliceMut<'a, u32>,
}

#[kernel(source = "device/probes.hpp", max_threads = 1024)]
pub struct Shaped;

// SAFETY: every thread adds to the one element atomically.
unsafe impl TiledKernel for Shaped {
    type Args<'a> = ShapedArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("threads", args.threads.len()), ("a count", 1))
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xyz(args.block[0], args.block[1], args.block[2])
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::xyz(args.grid[0], args.grid[1], args.grid[2]))
    }

    fn cluster_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(args.cluster)
    }
}
