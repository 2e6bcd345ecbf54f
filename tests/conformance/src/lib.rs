//! Kernels that use each device word and report what it gave. The suite holds the expected values.

#![allow(missing_docs, reason = "a fixture")]

pub mod hopper;

use tilekit::prelude::*;

/// Which words a launch tries.
#[derive(KernelArgs, Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Group {
    Indices,
    SharedMemory,
    Barriers,
    Fences,
    Shuffles,
    Votes,
    PartialWaves,
    GlobalAtomics,
    SharedAtomics,
    Integers,
    Vectors,
    EveryF16,
    EveryBf16,
    F16,
    Bf16,
    MathsF32,
    MathsF64,
    FastMaths,
    Print,
    Assert,
    Trap,
    LaneSets,
    PackedIntegers,
    Roundings,
    CacheHints,
    Standard,
    CooperativeGroups,
    Cub,
    Half,
    Bfloat16,
    Fp8,
    Hip,
}

#[derive(KernelArgs)]
pub struct ProbeArgs<'a> {
    pub group: Group,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// One for each thread.
    pub inputs: Slice<'a, u64>,
    /// Memory that threads share: two for each thread, and 48 at least.
    pub cells: SliceMut<'a, u64>,
    /// `slots` pairs for each thread: the hash of an expression's text, and its value.
    pub reports: SliceMut<'a, u64>,
    pub slots: u32,
}

impl ProbeArgs<'_> {
    fn validate(&self) -> Result<()> {
        let threads = (dim(self.grid).count() * dim(self.block).count()) as usize;
        let fits = self.inputs.len() >= threads.next_multiple_of(2)
            && self.cells.len() >= (2 * threads).max(48)
            && self.reports.len() >= 2 * threads * self.slots as usize;
        if fits { Ok(()) } else { Err(Error::invalid_argument("grid", "outgrows the buffers")) }
    }
}

fn dim([x, y, z]: [u32; 3]) -> Dim3 {
    Dim3::xyz(x, y, z)
}

#[kernel(source = "device/words.hpp", max_threads = 256)]
pub struct Words;

// SAFETY: `validate` covers every thread's part of each buffer, and the suite gives each group
// whole buffers and the geometry that it is written for.
unsafe impl TiledKernel for Words {
    type Args<'a> = ProbeArgs<'a>;

    fn validate(args: &ProbeArgs<'_>) -> Result<()> {
        args.validate()
    }

    fn block_size(args: &ProbeArgs<'_>, _: &DeviceInfo) -> Dim3 {
        dim(args.block)
    }

    fn grid_size(args: &ProbeArgs<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(dim(args.grid))
    }

    fn dynamic_shared_bytes(_: &ProbeArgs<'_>, block: Dim3, _: &DeviceInfo) -> usize {
        block.count() as usize * size_of::<i32>()
    }
}

#[kernel(source = "device/libraries.hpp", max_threads = 256)]
pub struct Libraries;

// SAFETY: `validate` covers every thread's input and reports, and nothing else is touched.
unsafe impl TiledKernel for Libraries {
    type Args<'a> = ProbeArgs<'a>;

    fn validate(args: &ProbeArgs<'_>) -> Result<()> {
        args.validate()
    }

    fn block_size(args: &ProbeArgs<'_>, _: &DeviceInfo) -> Dim3 {
        dim(args.block)
    }

    fn grid_size(args: &ProbeArgs<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(dim(args.grid))
    }
}

#[kernel(source = "device/vendors/all.hpp", max_threads = 256)]
pub struct Vendors;

// SAFETY: `validate` covers every thread's part of each buffer, and the suite gives each group the geometry
// that it is written for.
unsafe impl TiledKernel for Vendors {
    type Args<'a> = ProbeArgs<'a>;

    fn validate(args: &ProbeArgs<'_>) -> Result<()> {
        args.validate()
    }

    fn block_size(args: &ProbeArgs<'_>, _: &DeviceInfo) -> Dim3 {
        dim(args.block)
    }

    fn grid_size(args: &ProbeArgs<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(dim(args.grid))
    }
}

#[kernel(source = "device/vendors/hip.hpp", max_threads = 256)]
pub struct HipWords;

// SAFETY: `validate` covers every thread's input and reports, and nothing else is touched.
unsafe impl TiledKernel for HipWords {
    type Args<'a> = ProbeArgs<'a>;

    fn validate(args: &ProbeArgs<'_>) -> Result<()> {
        args.validate()
    }

    fn block_size(args: &ProbeArgs<'_>, _: &DeviceInfo) -> Dim3 {
        dim(args.block)
    }

    fn grid_size(args: &ProbeArgs<'_>, _: Dim3, _: &DeviceInfo) -> Result<Dim3> {
        Ok(dim(args.grid))
    }
}
