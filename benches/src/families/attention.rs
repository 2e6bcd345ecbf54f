//! `attention/type/batch x heads x sequence x dim`.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tile_kernels::{FlashArgs, FlashAttention};
use tilekit::ops::{Attention, AttentionArgs, Causal};
use tilekit::{Buffer, Float, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::forced::{Forced, launch_as};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "attention",
        options: &[
            "causal",
            "decode",
            "kv-heads=",
            "portable",
            "hopper",
            "user",
            "m=",
            "n=",
            "stages=",
            "split=",
        ],
        plan: typed!(plan, f32 | f16 | bf16),
    }],
    cases: &[
        (
            "attention",
            &[
                "attention/bf16/4x16x4096x128",
                "attention/bf16/4x16x4096x128/causal",
                "attention/bf16/1x16x16384x128/causal",
                "attention/bf16/4x32x4096x64",
                "attention/bf16/8x32x16384x128/decode,kv-heads=8",
            ],
        ),
        (
            "tiles",
            &[
                "attention/bf16/4x16x4096x128/causal,user",
                "attention/bf16/4x16x4096x128/causal,user,portable",
                "attention/bf16/4x16x4096x128/causal,portable",
            ],
        ),
        (
            "sequences",
            &[
                "attention/f16/16x16x1024x128",
                "attention/bf16/16x16x1024x128/causal",
                "attention/bf16/2x32x3001x128/causal,kv-heads=8",
                "attention/bf16/4x16x2048x80",
                "attention/bf16/4x32x4096x64/causal",
                "attention/f16/32x12x512x64",
                "attention/f16/64x12x197x64",
                "attention/f16/4x16x4096x32",
                "attention/f16/64x12x256x32",
                "attention/bf16/1x32x32768x128/decode,kv-heads=8",
                "attention/bf16/64x16x1000x64/decode",
                "attention/bf16/4x16x4096x128/portable",
                "attention/f32/4x16x1024x64",
            ],
        ),
    ],
};

#[derive(Clone, Copy)]
struct Problem {
    q: [usize; 4],
    k: [usize; 4],
    is_causal: bool,
    /// The kernel of examples/tile-kernels.
    is_users: bool,
    forced: Forced,
}

fn count(shape: [usize; 4]) -> usize {
    shape.iter().product()
}

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let [batch, heads, keys, width] = case.extents()?;
    let [key_heads] = case.values("kv-heads")?.unwrap_or([heads]);
    ensure!(heads.is_multiple_of(key_heads), "`kv-heads` must divide the {heads} heads");
    let q = [batch, heads, if case.has("decode") { 1 } else { keys }, width];
    // The one query of a decoding step is the last, and sees every key.
    let (k, is_causal) = ([batch, key_heads, keys, width], case.has("causal") && q[2] > 1);
    let is_users = case.has("user");
    ensure!(
        !is_users || (is_causal && q == k),
        "the user's kernel is `causal`, with no `kv-heads`"
    );
    let problem = Problem { q, k, is_causal, is_users, forced: Forced::of(case)? };
    let modes: &[_] =
        if size_of::<T>() == 2 { &[Mode::Cudnn, Mode::Flash] } else { &[Mode::Eager] };
    let program = Program::new(format!("attention(q, k, v, bool({}))", u8::from(is_causal)), modes);
    let bytes = 2 * (count(q) + count(k)) * size_of::<T>();
    let plan = Plan::new(bytes, move |bench| race::<T>(bench, problem))
        .torch(program.input::<T>("q", q).input::<T>("k", k).input::<T>("v", k));
    let flops = (4 * count(q)).saturating_mul(keys) / if is_causal { 2 } else { 1 };
    Ok(if q[2] == 1 { plan } else { plan.flops(flops) })
}

fn race<T: Number + Float>(bench: &Bench, problem: Problem) -> Result<Measured> {
    let (Problem { q: q_shape, k: k_shape, .. }, stream) = (problem, &bench.stream);
    let host = [
        data::random::<T>(count(q_shape))?,
        data::random(count(k_shape))?,
        data::random(count(k_shape))?,
    ];
    let (q, k, v) = (stream.upload(&host[0])?, stream.upload(&host[1])?, stream.upload(&host[2])?);
    let (q, k, v) = (q.view(q_shape)?, k.view(k_shape)?, v.view(k_shape)?);
    let mut spare =
        [stream.scratch(q.len())?, stream.scratch(if bench.sweeps { q.len() } else { 0 })?];
    let [asked, swept] = &mut spare;
    let asked = AttentionArgs::new(q, k, v, asked.view_mut(q_shape)?);
    let forced = problem.forced.choose::<Attention<T>>(stream.device(), &asked)?;
    let launch = |out: &mut Buffer<T>, forced| {
        if problem.is_users {
            let args = FlashArgs::new(q, k, v, out.view_mut(q_shape)?);
            return match q_shape[3] {
                ..=64 => launch_as::<FlashAttention<T, 64>>(stream, args, forced),
                _ => launch_as::<FlashAttention<T, 128>>(stream, args, forced),
            };
        }
        let args = AttentionArgs::new(q, k, v, out.view_mut(q_shape)?);
        let args = if problem.is_causal { args.causal(Causal::TopLeft) } else { args };
        launch_as::<Attention<T>>(stream, args, forced)
    };
    let check = |out: &[T]| check(problem, &host, out);
    let race = bench.race_op(q.len(), |out| launch(out, forced), &check)?.torch();
    let measured = if q_shape[2] == 1 { race.copy() } else { race }.run()?;
    if problem.is_users {
        return Ok(measured);
    }
    let sweep = bench.sweep::<Attention<T>>(&asked, |variant| launch(swept, Some(variant)))?;
    Ok(Measured { sweep, ..measured })
}

/// Every element must be written, and a sample of rows that has each head must be right.
fn check<T: Number + Float>(problem: Problem, [q, k, v]: &[Vec<T>; 3], out: &[T]) -> Result<()> {
    let ([batch, heads, queries, width], [_, key_heads, keys, _]) = (problem.q, problem.k);
    ensure!(out.par_iter().all(|element| element.is_finite()), "an element is not finite");
    (0..(batch * heads).max(128)).into_par_iter().try_for_each(|sample| {
        let (head, query) = (sample % (batch * heads), fastrand::usize(..queries));
        let (row, first) =
            ((head * queries + query) * width, head / (heads / key_heads) * keys * width);
        let seen = if problem.is_causal { query + 1 } else { keys };
        let (mut total, mut sums) = (0.0, vec![(0.0, 0.0); width]);
        for (key, value) in k[first..].chunks(width).zip(v[first..].chunks(width)).take(seen) {
            let product: f64 = key.iter().zip(&q[row..]).map(|(a, b)| a.widen() * b.widen()).sum();
            let weight = (product / (width as f64).sqrt()).exp();
            total += weight;
            for ((sum, squares), x) in sums.iter_mut().zip(value) {
                *sum += weight * x.widen();
                *squares += (weight * x.widen()).powi(2);
            }
        }
        check_row(&out[row..], total, &sums)
    })
}

/// Against the total weight, and for each column the sum of its terms and that of their squares.
pub fn check_row<T: Number + Float>(found: &[T], total: f64, sums: &[(f64, f64)]) -> Result<()> {
    for (col, (found, (sum, squares))) in found.iter().zip(sums).enumerate() {
        // Each weight is rounded to `T`, and those errors add up at random.
        let (due, spread) = (sum / total, squares.sqrt() / total);
        let error = data::tolerance::<T>(due, 64.0) + 2.0 * T::epsilon().widen() * spread;
        ensure!(
            (found.widen() - due).abs() <= error,
            "column {col} of a row is {found}, not {due} ± {error}"
        );
    }
    Ok(())
}
