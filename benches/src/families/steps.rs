//! `transpose-step/bf16/NxN/step=S`: the kernels of docs/optimizing.md.

use anyhow::{Context, ensure};
use tilekit::prelude::*;

use super::{Family, Op};
use crate::case::Case;
use crate::data;
use crate::plan::Plan;

pub const FAMILY: Family = Family {
    ops: &[Op { name: "transpose-step", options: &["step="], plan }],
    cases: &[(
        "steps",
        &[
            "transpose-step/bf16/16384x16384/step=1",
            "transpose-step/bf16/16384x16384/step=2",
            "transpose-step/bf16/16384x16384/step=3",
            "transpose-step/bf16/16384x16384/step=4",
        ],
    )],
};

fn plan(case: &Case) -> anyhow::Result<Plan> {
    ensure!(case.element == "bf16", "the type is `{}`, not bf16", case.element);
    let (shape @ [rows, cols], step) = (case.extents()?, case.values("step")?);
    let launches = [launch::<1>, launch::<2>, launch::<3>, launch::<4>];
    let launch =
        *step.and_then(|[step]| launches.get(step.checked_sub(1)?)).context("`step` is 1 to 4")?;
    Ok(Plan::new(4 * rows * cols, move |bench| {
        let (stream, host) = (&bench.stream, data::random::<bf16>(rows * cols)?);
        let x = stream.upload(&host)?;
        let check = |y: &[bf16]| data::check_equal(y, |i| host[i % cols * cols + i / cols]);
        let launch = |y: &mut Buffer<bf16>| launch(stream, x.view(shape)?, y.view_mut(shape)?);
        bench.race_op(rows * cols, launch, &check)?.copy().run()
    }))
}

fn launch<const STEP: u32>(stream: &Stream, x: View<'_, bf16>, y: ViewMut<'_, bf16>) -> Result<()> {
    TransposeStep::<STEP>::launch(stream, TransposeStepArgs { x, y })
}

#[derive(KernelArgs)]
struct TransposeStepArgs<'a> {
    x: View<'a, bf16>,
    y: ViewMut<'a, bf16>,
}

#[kernel(source = "device/steps.hpp", STEP = [1, 2, 3, 4], max_threads = 256)]
struct TransposeStep<const STEP: u32>;

// SAFETY: `validate` demands squares of whole tiles, and a block keeps to its own tile or piece of a row.
unsafe impl<const STEP: u32> TiledKernel for TransposeStep<STEP> {
    type Args<'a> = TransposeStepArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        match *args.x.shape() {
            [rows, cols] if rows == cols && rows % 64 == 0 && args.y.shape() == [rows, cols] => {
                Ok(())
            }
            _ => Err(Error::invalid_argument(
                "x",
                "must be a square whose side is a multiple of 64, as `y` is",
            )),
        }
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let side = args.x.shape()[0];
        if STEP == 1 { block } else { Dim3::xy(64, 64) }.grid_covering_xy(side, side)
    }
}
