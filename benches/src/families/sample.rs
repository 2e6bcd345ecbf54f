//! `sample/type/rows x vocabulary`.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tilekit::ops::{Sample, SampleArgs};
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "sample",
        options: &["top-k=", "top-p="],
        plan: typed!(plan, f32 | f16 | bf16),
    }],
    cases: &[(
        "serving",
        &["sample/f32/64x128256/top-k=50,top-p=0.9", "sample/f32/64x128256/top-p=0.9"],
    )],
};

/// The logits are uniform within so much of 0.
const SCALE: f64 = 8.0;

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let shape @ [rows, tokens] = case.extents()?;
    let [k] = case.values("top-k")?.unwrap_or([0]).map(|k| k.min(tokens));
    ensure!(!case.has("top-p"), "`top-p` is a fraction, such as 0.9");
    let p: f32 = case.choice("top-p")?.map_or(Ok(1.0), str::parse)?;
    // Inductor fails to generate the sum along a whole sorted row.
    let modes: &[_] = if k == 0 { &[Mode::Eager] } else { &[Mode::Eager, Mode::Compile] };
    let program = Program::new(format!("sample(x, u, {k}, {p})"), modes);
    let plan = Plan::new(rows * tokens * size_of::<T>(), move |bench| {
        let (stream, mut host) = (&bench.stream, data::random::<T>(rows * tokens)?);
        host.par_iter_mut().for_each(|it| *it = *it * T::from(SCALE).unwrap_or(T::nan()));
        let numbers = Vec::from_iter((0..rows).map(|_| fastrand::f32()));
        let (logits, uniforms) = (stream.upload(&host)?, stream.upload(&numbers)?);
        let (top_k, top_p) = (stream.upload(&[k as u32])?, stream.upload(&[p])?);
        let launch = |out: &mut Buffer<u32>| {
            Sample::launch(
                stream,
                SampleArgs::new(logits.view(shape)?, out)
                    .uniforms(&uniforms)
                    .top_k(&top_k)
                    .top_p(&top_p),
            )
        };
        let check = |found: &[u32]| {
            let all = host.par_chunks(tokens).zip(&numbers).zip(found);
            all.try_for_each(|((logits, &uniform), &token)| {
                check(logits, (k, p.into()), uniform.into(), token as usize)
            })
        };
        bench.race_op(rows, launch, &check)?.torch().run()
    });
    Ok(plan.torch(program.scaled_input::<T>("x", shape, SCALE).input::<f32>("u", [rows, 1])))
}

/// The number must lie within the token's share of what a sort keeps, or next to it.
fn check<T: Number>(logits: &[T], (k, p): (usize, f64), uniform: f64, token: usize) -> Result<()> {
    let mut order = Vec::from_iter(logits.iter().map(|it| it.widen()).enumerate());
    order.sort_by(|a, b| b.1.total_cmp(&a.1));
    order.truncate(if k > 0 { k } else { usize::MAX });
    let sums = Vec::from_iter(order.iter().scan(0.0, |sum, (_, logit)| {
        *sum += logit.exp();
        Some(*sum)
    }));
    let total =
        sums[sums.partition_point(|&sum| sum < p * sums[sums.len() - 1]).min(sums.len() - 1)];
    let place = order.iter().position(|it| it.0 == token);
    // Rounding may move the end of the nucleus by a token.
    let slack = 1e-5 + if k > 0 { 0.0 } else { order[0].1.exp() / total };
    let share =
        place.map(|it| (sums[it] - order[it].1.exp()) / total - slack..=sums[it] / total + slack);
    ensure!(
        share.as_ref().is_some_and(|it| it.contains(&uniform)),
        "token {token} has {share:?}, not {uniform}"
    );
    Ok(())
}
