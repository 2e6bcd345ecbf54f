//! `cross-entropy/type/ROWSxCLASSES`, `adamw/f32/N`, and `trainer/type/batch x tokens`.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, bf16, f16};
use trainer::{Config, Model, Report, Settings, Trainer};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::{Bench, side};

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "cross-entropy", options: &[], plan: typed!(cross_entropy, f32 | f16 | bf16) },
        Op { name: "adamw", options: &[], plan: typed!(adamw, f32) },
        Op { name: "trainer", options: &[], plan: typed!(whole_step, bf16) },
    ],
    cases: &[(
        "backward",
        &["cross-entropy/bf16/4096x128256", "adamw/f32/134217728", "trainer/bf16/8x1024"],
    )],
};

fn cross_entropy<T: Number + Float<Wide = f32>>(case: &Case) -> Result<Plan> {
    let shape @ [rows, cols] = case.extents()?;
    let program = Program::new("cross_entropy(x, targets)", &[Mode::Eager, Mode::Compile])
        .input::<T>("x", shape);
    let program =
        program.derived("targets", format!("torch.randint({cols}, ({rows},), device='cuda')"));
    let race = move |bench: &Bench| {
        let (stream, of_x) = (&bench.stream, data::random::<T>(rows * cols)?);
        let chosen = Vec::from_iter((0..rows).map(|_| fastrand::i64(0..cols as i64)));
        let (x, targets, mut bad_count) =
            (stream.upload(&of_x)?, stream.upload(&chosen)?, stream.zeros(1)?);
        let sample = |(gradient, loss): &mut (Buffer<T>, Buffer<f32>)| {
            bench.time_launch(&mut || {
                let args = CrossEntropyArgs::new(x.view(shape)?, &targets, &mut *loss)
                    .gradient_scale(rows as f64);
                CrossEntropy::launch(
                    stream,
                    args.gradient(gradient.view_mut(shape)?).bad_count(&mut bad_count),
                )
            })
        };
        let check = |(gradient, loss): &mut (Buffer<T>, Buffer<f32>)| {
            let totals: Vec<f64> = of_x
                .par_chunks(cols)
                .map(|row| row.iter().map(|x| x.widen().exp()).sum())
                .collect();
            let surprise =
                |row: usize| totals[row].ln() - of_x[row * cols + chosen[row] as usize].widen();
            let mean = (0..rows).map(surprise).sum::<f64>() / rows as f64;
            data::check_close(&stream.download(&*loss)?, |_| (mean, 1e-5 * (1.0 + mean)))?;
            data::check_close(&stream.download(&*gradient)?, |i| {
                let share = of_x[i].widen().exp() / totals[i / cols];
                let due = share - f64::from(u8::from(chosen[i / cols] as usize == i % cols));
                (due, data::tolerance::<T>(due, share * (32.0 + (cols as f64).sqrt())))
            })
        };
        bench
            .race(side((bench.poisoned(rows * cols)?, bench.poisoned(1)?), sample, check))
            .copy()
            .torch()
            .run()
    };
    Ok(Plan::new(2 * case.elements() * size_of::<T>() + 8 * rows, race).torch(program))
}

/// With a gradient that stays the same, the moments' estimates are it and its square at every step.
fn adamw<G: Number + Float>(case: &Case) -> Result<Plan> {
    const RATE: f64 = 1e-3;
    let len = case.elements();
    let program = Program::new("adamw(w, g, m, v, step)", &[Mode::Eager])
        .input::<f32>("w", [len])
        .input::<G>("g", [len]);
    let zeros = || format!("torch.zeros({len}, device='cuda')");
    let program = program
        .derived("m", zeros())
        .derived("v", zeros())
        .derived("step", "torch.ones((), device='cuda')".into());
    let race = move |bench: &Bench| {
        let (stream, of_w, of_g) =
            (&bench.stream, data::random::<f32>(len)?, data::random::<G>(len)?);
        let gradient = stream.upload(&of_g)?;
        let state =
            ([stream.upload(&of_w)?, stream.zeros(len)?, stream.zeros(len)?], stream.zeros(1)?);
        let sample = |([weights, first, second], step): &mut ([Buffer<f32>; 3], Buffer<u64>)| {
            bench.time_launch(&mut || {
                let parameter = Parameter::new(&mut *weights, &gradient, &mut *first, &mut *second);
                AdamW::launch(stream, AdamWArgs::new([parameter], &mut *step).learning_rate(RATE))
            })
        };
        let check = |([weights, ..], step): &mut ([Buffer<f32>; 3], Buffer<u64>)| {
            let (steps, kept) = (stream.download(&*step)?[0] as i32, 1.0 - RATE * 0.01);
            ensure!(steps > 0, "no step was counted");
            let (left, moved) = (kept.powi(steps), RATE * (1.0 - kept.powi(steps)) / (1.0 - kept));
            data::check_close(&stream.download(&*weights)?, |i| {
                let gradient = of_g[i].widen();
                let due = of_w[i].widen() * left - moved * gradient / (gradient.abs() + 1e-8);
                (due, data::tolerance::<f32>(due, 2.0 * f64::from(steps)))
            })
        };
        bench.race(side(state, sample, check)).copy().torch().run()
    };
    Ok(Plan::new(len * (24 + size_of::<G>()), race).torch(program))
}

fn whole_step<T: Number + Float<Wide = f32>>(case: &Case) -> Result<Plan> {
    let ([batch, tokens], config) = (case.extents()?, Config::SMALL);
    let Config { vocab_size, n_positions, n_embd: width, n_layer, n_head, .. } = config;
    ensure!(tokens <= n_positions, "the model takes at most {n_positions} tokens");
    let model = format!("Trainer({vocab_size}, {n_positions}, {width}, {n_layer}, {n_head}, MODE)");
    let program = Program::new("trainer.step(ids, probe)", &[Mode::Eager, Mode::Compile])
        .compiling_itself()
        .by_host_clock()
        .input::<T>("probe", [1])
        .derived(
            "ids",
            format!("torch.randint({vocab_size}, ({batch}, {tokens} + 1), device='cuda')"),
        )
        .derived("trainer", model);
    let race = move |bench: &Bench| {
        let (stream, settings) = (&bench.stream, Settings { batch, tokens, ..Settings::default() });
        let ids =
            Vec::from_iter((0..batch * (tokens + 1)).map(|_| fastrand::u32(..vocab_size as u32)));
        let sequences = Vec::from_iter(ids.chunks(tokens + 1));
        // In f32 the model runs on other kernels, which its own test holds to PyTorch.
        let due = Trainer::new::<f32>(stream, Model::seeded(stream, config)?, settings)?
            .step(stream, &sequences, 0.0)?;
        let trainer = Trainer::new::<T>(stream, Model::seeded(stream, config)?, settings)?;
        let sample = |(trainer, reports): &mut (Trainer, Vec<Report>)| {
            bench.time_host(|| {
                Ok(trainer.step(stream, &sequences, 1e-4).map(|it| reports.push(it))?)
            })
        };
        let check = |(_, reports): &mut (Trainer, Vec<Report>)| {
            let (first, last) = (reports[0], reports[reports.len() - 1]);
            let is_near = (first.loss / due.loss - 1.0).abs() < 1e-3
                && (first.norm / due.norm - 1.0).abs() < 0.02;
            ensure!(
                is_near && last.loss < first.loss,
                "it went from {first:?} to {last:?}, and f32 has {due:?}"
            );
            Ok(())
        };
        bench.race(side((trainer, Vec::new()), sample, check)).torch().run()
    };
    let weights = (12 * n_layer * width + vocab_size) * width;
    let flops = 6 * batch * tokens * (weights + n_layer * tokens * width);
    Ok(Plan::new(weights * (28 + size_of::<T>()), race).flops(flops).torch(program))
}
