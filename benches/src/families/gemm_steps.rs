//! `gemm-step/bf16/MxNxK/step=S`: the kernels of docs/gemm-tutorial.md.

use anyhow::{Context, ensure};
use tile_kernels::{Matmul, MatmulArgs};
use tilekit::prelude::*;
use tilekit::{Pipelined, TileFn};

use super::{Family, Op, gemm};
use crate::case::Case;
use crate::data;
use crate::peers::cublas::Product;
use crate::plan::Plan;

pub const FAMILY: Family = Family {
    ops: &[Op { name: "gemm-step", options: &["step="], plan }],
    cases: &[(
        "gemm-steps",
        &[
            "gemm-step/bf16/4096x4096x4096/step=1",
            "gemm-step/bf16/4096x4096x4096/step=2",
            "gemm-step/bf16/4096x4096x4096/step=3",
            "gemm-step/bf16/4096x4096x4096/step=4",
            "gemm-step/bf16/4096x4096x4096/step=5",
            "gemm-step/bf16/4096x4096x4096/step=6",
        ],
    )],
};

fn plan(case: &Case) -> anyhow::Result<Plan> {
    ensure!(case.element == "bf16", "the type is `{}`, not bf16", case.element);
    let sizes @ [m, n, k] = case.extents()?;
    let step = case.values("step")?.map(|[step]| step).filter(|step| (1..=6).contains(step));
    let step = step.context("`step` is 1 to 6")?;
    let plan = Plan::new(2 * (m * k + n * k + m * n), move |bench| {
        let (stream, host) = (&bench.stream, [data::random::<bf16>(m * k)?, data::random(n * k)?]);
        let (a, b) = (stream.upload(&host[0])?, stream.upload(&host[1])?);
        let launch = |c: &mut Buffer<bf16>| {
            launch(stream, step, [a.view([m, k])?, b.view([n, k])?], c.view_mut([m, n])?)
        };
        let product = || Product {
            tf32: false,
            sizes,
            a: &host[0],
            b: &host[1],
            a_is_k_by_m: false,
            b_is_k_by_n: false,
            bias: None,
        };
        let check = |c: &[bf16]| gemm::check(&product(), c, gemm::Partials::Wide);
        bench.race_op(m * n, launch, &check)?.cublas(product(), &check).run()
    });
    Ok(plan.flops(2 * m * n * k))
}

fn launch<'a>(
    stream: &Stream,
    step: usize,
    [a, b]: [View<'a, bf16>; 2],
    c: ViewMut<'a, bf16>,
) -> Result<()> {
    let (portable, hopper) = (Variant::portable("portable"), Variant::specialized("hopper"));
    let tiled = |c: ViewMut<'a, bf16>| GemmStepArgs { a: a.into(), b: b.into(), c: c.into() };
    match step {
        1 => PlainLoop::launch(stream, PlainLoopArgs { a, b, c }),
        2 => Pipelined::<GemmStep<2>>::launch_variant(stream, tiled(c), portable),
        3 => Pipelined::<GemmStep<3>>::launch_variant(stream, tiled(c), portable),
        4 => Pipelined::<GemmStep<4>>::launch_variant(stream, tiled(c), portable),
        5 => Pipelined::<GemmStep<4>>::launch_variant(stream, tiled(c), hopper),
        _ => Matmul::launch(stream, MatmulArgs::new(a, b, c)),
    }
}

#[derive(KernelArgs)]
struct PlainLoopArgs<'a> {
    a: View<'a, bf16>,
    b: View<'a, bf16>,
    c: ViewMut<'a, bf16>,
}

#[kernel(source = "device/gemm_steps.hpp", max_threads = 256)]
struct PlainLoop;

// SAFETY: `validate` demands matrices that fit, and a thread keeps to its element of `c`.
unsafe impl TiledKernel for PlainLoop {
    type Args<'a> = PlainLoopArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        match (args.a.shape(), args.c.shape()) {
            (&[rows, k], &[m, n]) if rows == m && args.b.shape() == [n, k] => Ok(()),
            _ => Err(Error::invalid_argument("c", "must be m × n, for m × k by n × k")),
        }
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::xy(16, 16)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering_xy(args.c.shape()[1], args.c.shape()[0])
    }
}

#[derive(KernelArgs)]
struct GemmStepArgs<'a> {
    a: Tiled<'a, bf16>,
    b: Tiled<'a, bf16>,
    c: TiledMut<'a, bf16>,
}

#[functor(source = "device/gemm_steps.hpp", STEP = [2, 3, 4])]
struct GemmStep<const STEP: u32>;

// SAFETY: it uses only the layer's copies, and each block stores its own tile of `c`.
unsafe impl<const STEP: u32> TileFn for GemmStep<STEP> {
    type Args<'a> = GemmStepArgs<'a>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        let ([outer, inner, m, n], [.., k]) = (args.c.dims(), args.a.dims());
        args.a.check_dims("a", [outer, inner, m, k])?;
        args.b.check_dims("b", [outer, inner, n, k])
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }
}
