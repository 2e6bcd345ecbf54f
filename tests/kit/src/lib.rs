//! Kernels that go wrong on request, for the kit to catch.
#![allow(missing_docs)]

use tilekit::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
pub enum CopyFlaw {
    None,
    SkipsTheTail,
    WritesPastTheEnd,
    WritesBeforeTheStart,
    WritesBetweenRows,
    WritesTheInput,
    ReadsPastTheEnd,
    ReadsTheOutput,
    AssumesPacked,
    AssumesAligned,
    LosesTheSignOfZero,
    AssumesItsBlock,
}

#[derive(KernelArgs)]
pub struct FlawedCopyArgs<'a> {
    pub x: View<'a, f32>,
    pub y: ViewMut<'a, f32>,
    pub flaw: CopyFlaw,
}

#[kernel(source = "device/subjects.hpp")]
pub struct FlawedCopy;

// SAFETY: without a flaw it keeps to two matrices of one shape. The flaws stray by one element,
// which only the kit's guarded buffers are given to.
unsafe impl TiledKernel for FlawedCopy {
    type Args<'a> = FlawedCopyArgs<'a>;

    const BLOCKS: Blocks = Blocks::AnyLine;
    const GRIDS: Grids = Grids::AnyLength;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        if args.x.rank() != 2 || args.x.shape() != args.y.shape() {
            return Err(Error::invalid_argument("x", "must be a matrix of the shape of `y`"));
        }
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.y.len())
    }
}

/// A copy with a variant for 100 elements or more, which has the flaw, and one for the plain CPU.
pub struct ManyWayCopy;

pub const LONG: Variant = Variant::portable("long");
pub const ON_THE_CPU: Variant = Variant::specialized("on the CPU");

impl Launch for ManyWayCopy {
    type Arguments<'a> = FlawedCopyArgs<'a>;

    const VARIANTS: &'static [Variant] = &[ON_THE_CPU, Variant::DEFAULT, LONG];

    fn applies(variant: Variant, args: &FlawedCopyArgs<'_>, device: &Device) -> bool {
        match variant {
            LONG => args.y.len() >= 100,
            ON_THE_CPU => device.info().platform == Platform::Cpu,
            _ => true,
        }
    }

    fn enqueue(stream: &Stream, args: FlawedCopyArgs<'_>, variant: Variant) -> Result<()> {
        let flaw = if variant == LONG { args.flaw } else { CopyFlaw::None };
        FlawedCopy::launch(stream, FlawedCopyArgs { flaw, ..args })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, KernelArgs)]
pub enum NormFlaw {
    None,
    LosesATerm,
    SumsInHalf,
    TakesTheLastTie,
    Cancels,
    Truncates,
}

#[derive(KernelArgs)]
pub struct RowNormArgs<'a> {
    pub x: View<'a, f32>,
    pub y: ViewMut<'a, bf16>,
    pub mean: ViewMut<'a, f32>,
    pub argmax: ViewMut<'a, i64>,
    pub flaw: NormFlaw,
}

#[kernel(source = "device/subjects.hpp", max_threads = 32)]
pub struct RowNorm;

// SAFETY: a thread keeps to its row, which `validate` gives every argument.
unsafe impl TiledKernel for RowNorm {
    type Args<'a> = RowNormArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let per_row = [args.mean.shape(), args.argmax.shape()];
        match *args.x.shape() {
            [rows, cols] if args.y.shape() == [rows, cols] && per_row == [[rows]; 2] => Ok(()),
            _ => Err(Error::invalid_argument("x", "must be a matrix that fits the outputs")),
        }
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.shape()[0])
    }
}
