//! `checked-launch/u32/N`: a block reduction by N threads on the checked device.

use anyhow::ensure;
use tilekit::prelude::*;

use super::{Family, Op};
use crate::case::Case;
use crate::data;
use crate::plan::Plan;

pub const FAMILY: Family = Family {
    ops: &[Op { name: "checked-launch", options: &[], plan }],
    cases: &[("latency", &["checked-launch/u32/65536"])],
};

const BLOCK: usize = 256;

fn plan(case: &Case) -> anyhow::Result<Plan> {
    ensure!(case.element == "u32", "the type is `{}`, not u32", case.element);
    let len = case.elements();
    let plan = Plan::new(len * size_of::<u32>(), move |bench| {
        let (stream, host) = (&bench.stream, data::random::<u32>(len)?);
        let x = stream.upload(&host)?;
        let expected: Vec<u32> = host.chunks(BLOCK).map(|block| block.iter().sum()).collect();
        let check = |sums: &[u32]| data::check_equal(sums, |block| expected[block]);
        let launch = |sums: &mut Buffer<u32>| {
            BlockSums::launch(stream, BlockSumsArgs { x: x.as_slice(), sums: sums.into() })
        };
        bench.race_op(expected.len(), launch, &check)?.run()
    });
    Ok(plan.on("cpu-checked"))
}

#[derive(KernelArgs)]
struct BlockSumsArgs<'a> {
    x: Slice<'a, u32>,
    sums: SliceMut<'a, u32>,
}

#[kernel(source = "device/block_sums.hpp", max_threads = 256)]
struct BlockSums;

// SAFETY: a block of 256 threads reads below `x`'s length and writes its own element of `sums`.
unsafe impl TiledKernel for BlockSums {
    type Args<'a> = BlockSumsArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        Error::check_same_len(("sums", args.sums.len()), ("the grid", args.x.len().div_ceil(BLOCK)))
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.len())
    }
}
