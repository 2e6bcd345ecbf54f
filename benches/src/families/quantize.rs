//! `quantize/type/RxC/to=e4m3,scale=`, and the same after an RMS norm.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tilekit::ops::{Grain, Quantize, QuantizeArgs, RmsNormQuantize, RmsNormQuantizeArgs};
use tilekit::{Buffer, Float, Launch, bf16, e4m3, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Narrow, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::side;

pub const FAMILY: Family = Family {
    ops: &[
        Op {
            name: "quantize",
            options: &["to=e4m3", "scale=tensor", "scale=row", "scale=block"],
            plan: typed!(plan, f32 | f16 | bf16),
        },
        Op { name: "rmsnorm", options: &["residual", "to=e4m3"], plan: typed!(plan, f16 | bf16) },
    ],
    cases: &[(
        "quant",
        &[
            "quantize/bf16/65536x4096/to=e4m3,scale=row",
            "quantize/bf16/65536x4096/to=e4m3,scale=block",
            "rmsnorm/bf16/65536x4096/residual,to=e4m3",
        ],
    )],
};

const EPSILON: f64 = 1e-6;
const BLOCK: usize = 128;

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let shape @ [rows, cols] = case.extents()?;
    ensure!(case.has("to=e4m3"), "it needs `to=e4m3`");
    let (is_norm, has_residual) = (case.op == "rmsnorm", case.has("residual"));
    // A run is so many neighbours that share a scale.
    let (grain, run) = match case.choice("scale")?.or(is_norm.then_some("row")) {
        Some("block") => (Grain::Block(1, BLOCK), BLOCK),
        Some("tensor") => (Grain::Tensor, rows * cols),
        scale => (scale.map(|_| Grain::Row).context("it needs `scale=`")?, cols),
    };
    ensure!(
        (rows * cols).is_multiple_of(run) && (run != BLOCK || cols.is_multiple_of(run)),
        "a row must have whole blocks"
    );
    let (len, runs) = (rows * cols, rows * cols / run);
    let bytes = len * (size_of::<T>() * if has_residual { 3 } else { 1 } + 1) + 4 * runs;
    let plan = Plan::new(bytes, move |bench| {
        let (stream, extra) = (&bench.stream, if has_residual { len } else { 0 });
        let host = [data::random::<T>(len)?, data::random(extra)?, data::random(cols)?];
        let [x, z, weight] = host.each_ref().map(|it| stream.upload(it));
        let (x, z, weight) = (x?, z?, weight?);
        let codes = stream.upload(&vec![e4m3::NAN; len])?;
        let outputs = (codes, bench.poisoned::<f32>(runs)?, bench.poisoned::<T>(extra)?);
        let launch = |(q, scales, sum): &mut (Buffer<e4m3>, Buffer<f32>, Buffer<T>)| {
            let (x, q) = (x.view(shape)?, q.view_mut(shape)?);
            if !is_norm {
                return Quantize::launch(stream, QuantizeArgs::new(x, q, scales, grain));
            }
            let mut args = RmsNormQuantizeArgs::new(x, q, scales).weight(&weight).epsilon(EPSILON);
            if has_residual {
                args = args.residual(z.view(shape)?).sum(sum.view_mut(shape)?);
            }
            RmsNormQuantize::launch(stream, args)
        };
        let input = |at: usize| if has_residual { host[0][at] + host[1][at] } else { host[0][at] };
        let check = |(q, scales, sum): &mut (Buffer<e4m3>, Buffer<f32>, Buffer<T>)| {
            data::check_equal(&stream.download(&*sum)?, input)?;
            let (q, scales) = (stream.download(&*q)?, stream.download(&*scales)?);
            q.par_chunks(run).zip(scales).enumerate().try_for_each(|(index, (q, scale))| {
                let mut values =
                    Vec::from_iter((index * run..).take(run).map(|at| input(at).widen()));
                if is_norm {
                    let root =
                        (values.iter().map(|x| x * x).sum::<f64>() / run as f64 + EPSILON).sqrt();
                    values
                        .iter_mut()
                        .zip(&host[2])
                        .for_each(|(x, weight)| *x *= weight.widen() / root);
                }
                check_run(&values, q, scale.into()).with_context(|| format!("at scale {index}"))
            })
        };
        let ours = side(outputs, |outputs| bench.time_launch(&mut || launch(outputs)), check);
        bench.race(ours).torch().copy().run()
    });
    let expression = match (is_norm, has_residual) {
        (false, _) => format!("quantize(x.view(-1, {run}))"),
        (true, false) => format!("quantize(F.rms_norm(x, ({cols},), w, {EPSILON:e}))"),
        (true, true) => {
            format!("(s := x + z, *quantize(F.rms_norm(s, ({cols},), w, {EPSILON:e})))")
        }
    };
    let program = Program::new(expression, &[Mode::Eager, Mode::Compile]).input::<T>("x", shape);
    let program = program.input::<T>("w", [cols]);
    Ok(plan.torch(if has_residual { program.input::<T>("z", shape) } else { program }))
}

/// The greatest value has the greatest code, and each code is the nearest, but for `f32`'s roundings.
fn check_run(values: &[f64], codes: &[e4m3], scale: f64) -> Result<()> {
    let greatest = values.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    let due = (greatest / e4m3::MAX.value()).max(f32::MIN_POSITIVE.into());
    ensure!((scale - due).abs() <= 1e-5 * due, "it is {scale}, not {due}");
    values.iter().zip(codes).try_for_each(|(value, code)| {
        let exact = value / scale;
        let binade = f64::from_bits(exact.abs().max(1.0 / 64.0).to_bits() >> 52 << 52);
        ensure!(
            (code.value() - exact).abs() <= binade * (1.0 / 16.0 + 2e-5),
            "{exact} became {code}"
        );
        Ok(())
    })
}
