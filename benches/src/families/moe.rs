//! `moe/type/TxHxW/experts=,top=`: the router's product, the choice, the gated experts and their sum.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tilekit::ops::{Experts, Gemm, GemmArgs, Moe, MoeArgs, Route, RouteArgs};
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::side;

pub const FAMILY: Family = Family {
    ops: &[Op { name: "moe", options: &["experts=", "top="], plan: typed!(plan, f16 | bf16) }],
    cases: &[(
        "quant",
        &["moe/bf16/4096x2048x768/experts=128,top=8", "moe/bf16/16x2048x768/experts=128,top=8"],
    )],
};

/// The tokens whose every element is checked.
const CHECKED: usize = 32;
const MAX_EXPERTS: usize = 1 << 10;

struct Outputs<T: Float> {
    scores: Buffer<T>,
    ids: Buffer<i32>,
    weights: Buffer<f32>,
    y: Buffer<T>,
    bad_count: Buffer<i64>,
}

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let [tokens, hidden, width] = case.extents()?;
    let [count] = case.values("experts")?.context("it needs `experts=`")?;
    let [top] = case.values("top")?.context("it needs `top=`")?;
    ensure!(
        count <= MAX_EXPERTS && (1..=count).contains(&top),
        "it needs 1 ≤ top ≤ experts ≤ {MAX_EXPERTS}"
    );
    let shapes = [[1, count, hidden], [count, 2 * width, hidden], [count, hidden, width]];
    // As at a model's start, so that no value grows from one product to the next.
    let scales = shapes.map(|[.., inputs]| (3.0 / inputs as f64).sqrt());
    let bytes =
        (2 * tokens + count + 3 * count.min(tokens * top) * width) * hidden * size_of::<T>();
    let plan = Plan::new(bytes, move |bench| {
        let (stream, x) = (&bench.stream, data::random::<T>(tokens * hidden)?);
        let [router, gate_up, down] = [0, 1, 2].map(|index| -> Result<Vec<T>> {
            let mut all = data::random::<T>(shapes[index].iter().product())?;
            let scale = T::from(scales[index]).context("no such number")?;
            all.par_iter_mut().for_each(|it| *it = *it * scale);
            Ok(all)
        });
        let host = [x, router?, gate_up?, down?];
        let [x, router, gate_up, down] = host.each_ref().map(|it| stream.upload(it));
        let (x, router, gate_up, down) = (x?, router?, gate_up?, down?);
        let (x, gate_up) = (x.view([tokens, hidden])?, gate_up.view(shapes[1])?.t());
        let (gate, up) = (gate_up.narrow(2, ..width)?, gate_up.narrow(2, width..)?);
        let experts = Experts { gate, up, down: down.view(shapes[2])?.t() };
        let outputs = Outputs {
            scores: bench.poisoned(tokens * count)?,
            ids: bench.poisoned(tokens * top)?,
            weights: bench.poisoned(tokens * top)?,
            y: bench.poisoned(tokens * hidden)?,
            bad_count: stream.zeros(1)?,
        };
        let launch = |Outputs { scores, ids, weights, y, bad_count }: &mut Outputs<T>| {
            let (router, choices) = (router.view([count, hidden])?.t(), [tokens, top]);
            Gemm::launch(stream, GemmArgs::new(x, router, scores.view_mut([tokens, count])?))?;
            let scores = scores.view([tokens, count])?;
            let route = RouteArgs::new(scores, ids.view_mut(choices)?, weights.view_mut(choices)?);
            Route::launch(stream, route.renormalize())?;
            let (ids, weights, y) =
                (ids.view(choices)?, weights.view(choices)?, y.view_mut([tokens, hidden])?);
            Moe::launch(stream, MoeArgs::new(x, experts, ids, weights, y, bad_count))
        };
        let check = |outputs: &mut Outputs<T>| {
            let (scores, y) = (stream.download(&outputs.scores)?, stream.download(&outputs.y)?);
            ensure!(y.par_iter().all(|element| element.is_finite()), "an element is not finite");
            (0..CHECKED).into_par_iter().try_for_each(|_| {
                let token = fastrand::usize(..tokens);
                let found = (&scores[token * count..][..count], &y[token * hidden..][..hidden]);
                check_token(&host[0][token * hidden..][..hidden], &host[1..], top, found)
                    .with_context(|| format!("at token {token}"))
            })
        };
        let ours = side(outputs, |outputs| bench.time_launch(&mut || launch(outputs)), check);
        bench.race(ours).torch().run()
    });
    let expression = format!("moe(x, router[0], gate_up, down, {top}, torch.{})", T::TORCH);
    let program =
        Program::new(expression, &[Mode::Eager, Mode::Compile]).input::<T>("x", [tokens, hidden]);
    let inputs = ["router", "gate_up", "down"].into_iter().zip(shapes).zip(scales);
    let program =
        inputs.fold(program, |it, ((name, shape), scale)| it.scaled_input::<T>(name, shape, scale));
    Ok(plan.flops(2 * tokens * hidden * (count + 3 * top * width)).torch(program))
}

/// The experts are chosen by the scores as they were rounded, once those are seen to be right.
fn check_token<T: Number + Float>(
    x: &[T],
    matrices: &[Vec<T>],
    top: usize,
    (scores, y): (&[T], &[T]),
) -> Result<()> {
    let times = |matrix: &[T], x: &[f64]| {
        let dot = |line: &[T]| line.iter().zip(x).map(|(w, x)| w.widen() * x).sum::<f64>();
        Vec::from_iter(matrix.chunks(x.len()).map(dot))
    };
    let is_near = |found: &[T], due: &[f64]| {
        let most = due.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        let error = 2.0 * T::epsilon().widen() * most;
        found.iter().zip(due).all(|(found, due)| (found.widen() - due).abs() <= error)
    };
    let x = Vec::from_iter(x.iter().map(|it| it.widen()));
    ensure!(is_near(scores, &times(&matrices[0], &x)), "a score is wrong");
    let mut order = Vec::from_iter(0..scores.len());
    order.sort_by(|&a, &b| scores[b].widen().total_cmp(&scores[a].widen()));
    let share = |expert: usize| scores[expert].widen().exp();
    let (total, mut due) =
        (order[..top].iter().map(|&it| share(it)).sum::<f64>(), vec![0.0; x.len()]);
    for &expert in &order[..top] {
        let [gate_up, down] = [1, 2].map(|index| {
            let len = matrices[index].len() / scores.len();
            &matrices[index][expert * len..][..len]
        });
        let both = times(gate_up, &x);
        let (gate, up) = both.split_at(both.len() / 2);
        let inner = Vec::from_iter(gate.iter().zip(up).map(|(g, u)| g / (1.0 + (-g).exp()) * u));
        due.iter_mut()
            .zip(times(down, &inner))
            .for_each(|(sum, it)| *sum += share(expert) / total * it);
    }
    ensure!(is_near(y, &due), "an element is wrong");
    Ok(())
}
