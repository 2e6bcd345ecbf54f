//! `attention-backward/type/batch x heads x sequence x dim`.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "attention-backward",
        options: &["causal", "kv-heads="],
        plan: typed!(plan, f32 | f16 | bf16),
    }],
    cases: &[(
        "backward",
        &[
            "attention-backward/bf16/4x16x4096x128",
            "attention-backward/bf16/4x16x4096x128/causal",
            "attention-backward/bf16/4x32x4096x64/causal",
        ],
    )],
};

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let q @ [batch, heads, len, width] = case.extents()?;
    let [key_heads] = case.values("kv-heads")?.unwrap_or([heads]);
    ensure!(heads.is_multiple_of(key_heads), "`kv-heads` must divide the {heads} heads");
    let (k, is_causal) = ([batch, key_heads, len, width], case.has("causal"));
    let modes: &[_] =
        if size_of::<T>() == 2 { &[Mode::Cudnn, Mode::Flash] } else { &[Mode::Eager] };
    let expression =
        format!("attention_backward(q, k, v, d_out, bool({}), kept)", u8::from(is_causal));
    let program = Program::new(expression, modes).input::<T>("q", q).input::<T>("d_out", q);
    let program = program.input::<T>("k", k).input::<T>("v", k).derived("kept", "[]".into());
    let bytes = 4 * batch * (heads + key_heads) * len * width * size_of::<T>();
    // Five products, as the peers count them.
    let flops = (10 * case.elements()).saturating_mul(len) / if is_causal { 2 } else { 1 };
    Ok(Plan::new(bytes, move |bench| race::<T>(bench, [q, k], is_causal))
        .flops(flops)
        .torch(program))
}

fn race<T: Number + Float>(
    bench: &Bench,
    shapes: [[usize; 4]; 2],
    is_causal: bool,
) -> Result<Measured> {
    let (stream, [of_q, of_k]) = (&bench.stream, shapes);
    let [queries, keys] = shapes.map(|shape| shape.iter().product::<usize>());
    let host = [
        data::random::<T>(queries)?,
        data::random(keys)?,
        data::random(keys)?,
        data::random(queries)?,
    ];
    let [q, k, v, d_out] = host.each_ref().map(|it| stream.upload(it));
    let (q, k, v, d_out) = (q?, k?, v?, d_out?);
    let inputs @ [q, k, v] = [q.view(of_q)?, k.view(of_k)?, v.view(of_k)?];
    let (mut out, mut logs) = (stream.scratch(queries)?, stream.scratch(queries / of_q[3])?);
    let args =
        AttentionArgs::new(q, k, v, out.view_mut(of_q)?).log_sum_exp(logs.view_mut(&of_q[..3])?);
    Attention::launch(stream, if is_causal { args.causal(Causal::TopLeft) } else { args })?;
    let launch = |all: &mut Buffer<T>| {
        let (dq, rest) = all.as_slice_mut().split_at(queries)?;
        let (dk, dv) = rest.split_at(keys)?;
        let gradients = [dq.view_mut(of_q)?, dk.view_mut(of_k)?, dv.view_mut(of_k)?];
        let (out, logs, d_out) = (out.view(of_q)?, logs.view(&of_q[..3])?, d_out.view(of_q)?);
        let args = AttentionBackwardArgs::new(inputs, out, logs, d_out, gradients);
        AttentionBackward::launch(
            stream,
            if is_causal { args.causal(Causal::TopLeft) } else { args },
        )
    };
    let given = Given {
        shapes,
        is_causal,
        inputs: host,
        out: stream.download(&out)?,
        logs: stream.download(&logs)?,
    };
    bench.race_op(queries + 2 * keys, launch, &|found| given.check(found))?.torch().run()
}

struct Given<T> {
    shapes: [[usize; 4]; 2],
    is_causal: bool,
    /// q, k, v and the output's gradient.
    inputs: [Vec<T>; 4],
    out: Vec<T>,
    logs: Vec<f32>,
}

impl<T: Number + Float> Given<T> {
    /// Every element must be written, and a row of each gradient in each head must be right.
    fn check(&self, found: &[T]) -> Result<()> {
        let ([[batch, heads, len, width], [_, key_heads, ..]], [q, k, v, d_out]) =
            (self.shapes, &self.inputs);
        ensure!(found.par_iter().all(|element| element.is_finite()), "an element is not finite");
        let (group, scale) = (heads / key_heads, (width as f64).sqrt().recip());
        let dot = |a: &[T], i: usize, b: &[T], j: usize| {
            (0..width)
                .map(|col| a[i * width + col].widen() * b[j * width + col].widen())
                .sum::<f64>()
        };
        // The weight, and the gradient of the product.
        let pair = |query: usize, key: usize| {
            let weight = (dot(q, query, k, key) * scale - f64::from(self.logs[query])).exp();
            [
                weight,
                weight * (dot(d_out, query, v, key) - dot(d_out, query, &self.out, query)) * scale,
            ]
        };
        let sees = |query: usize, key: usize| !self.is_causal || key % len <= query % len;
        let check_row = |start: usize, of: &[T], terms: Vec<(f64, usize)>| {
            let mut sums = vec![(0.0, 0.0); width];
            for (factor, row) in terms {
                for ((sum, squares), x) in sums.iter_mut().zip(&of[row * width..]) {
                    *sum += factor * x.widen();
                    *squares += (factor * x.widen()).powi(2);
                }
            }
            super::attention::check_row(&found[start..], 1.0, &sums)
        };
        (0..batch * heads).into_par_iter().try_for_each(|head| {
            let (query, key) =
                (head * len + fastrand::usize(..len), head / group * len + fastrand::usize(..len));
            let keys = (head / group * len..).take(len).filter(|&key| sees(query, key));
            check_row(query * width, k, keys.map(|key| (pair(query, key)[1], key)).collect())?;
            if head % group > 0 {
                return Ok(());
            }
            let queries = (head * len..).take(group * len).filter(|&query| sees(query, key));
            let pairs = Vec::from_iter(queries.map(|query| (pair(query, key), query)));
            check_row(
                q.len() + key * width,
                q,
                pairs.iter().map(|(it, row)| (it[1], *row)).collect(),
            )?;
            check_row(
                q.len() + k.len() + key * width,
                d_out,
                pairs.iter().map(|(it, row)| (it[0], *row)).collect(),
            )
        })
    }
}
