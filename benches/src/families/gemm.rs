//! `gemm/type/MxNxK`.

use anyhow::{Result, ensure};
use num_traits::{NumCast, Zero};
use rayon::prelude::*;
use tile_kernels::{Matmul, MatmulArgs};
use tilekit::ops::{Activation, Gemm, GemmArgs};
use tilekit::{Buffer, Float, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::forced::{Forced, launch_as};
use crate::peers::cublas::Product;
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

macro_rules! in_bf16 {
    ($($shape:literal)*) => { &[$(concat!("gemm/bf16/", $shape)),*] };
}

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "gemm",
        options: &[
            "nn",
            "tn",
            "tt",
            "bias-gelu",
            "portable",
            "hopper",
            "few",
            "tf32",
            "warps=",
            "checked",
            "user",
            "m=",
            "n=",
            "stages=",
            "shift=",
            "cluster-m=",
            "cluster-n=",
            "split=",
        ],
        plan: typed!(plan, f32 | f64 | f16 | bf16),
    }],
    cases: &[
        (
            "gemm",
            &[
                "gemm/bf16/4096x4096x4096",
                "gemm/bf16/8192x8192x8192",
                "gemm/bf16/4096x14336x4096",
                "gemm/bf16/2048x2048x2048",
                "gemm/bf16/1024x1024x1024",
                "gemm/bf16/128x8192x8192",
                "gemm/bf16/16x4096x14336",
                "gemm/bf16/4095x4097x4099",
                "gemm/f16/4096x4096x4096/nn",
                "gemm/bf16/4096x14336x4096/bias-gelu",
                "gemm/f32/4096x4096x4096",
                "gemm/f64/4096x4096x4096",
                "gemm/f32/1x4096x4096/cpu",
                "gemm/bf16/1x4096x4096/cpu",
            ],
        ),
        (
            "tiles",
            in_bf16!(
                "4096x4096x4096/user" "3072x5120x2056/user" "4096x4096x4096/user,portable"
                "4096x4096x4096/portable"
            ),
        ),
        ("latency", &["gemm/bf16/256x256x256/hopper,checked"]),
        (
            "shapes",
            in_bf16!(
                // Llama 3 8B, from one token to a long prompt.
                "1x4096x4096" "8x14336x4096" "8x128256x4096" "32x6144x4096" "64x28672x4096"
                "64x4096x14336" "128x4096x4096" "256x14336x4096" "512x4096x14336" "2048x6144x4096"
                // Llama 3 70B and Qwen2 7B.
                "16x8192x28672" "1024x10240x8192" "333x18944x3584" "4096x3584x18944"
                // BERT, GPT-2, MiniLM and a vision transformer.
                "128x768x768" "128x3072x768" "512x768x3072" "16384x768x768" "16384x3072x768"
                "16384x768x3072" "2048x50257x768" "16384x1536x384" "12608x2304x768" "8192x1152x4608"
                // Odd sizes.
                "512x512x512" "1000x1000x1000" "1023x1025x1027" "1536x1536x1536" "3000x3000x3000"
                "777x2049x511" "256x256x16384" "8192x8192x256" "65536x64x1024" "5000x120x5000"
            ),
        ),
    ],
};

#[derive(Clone, Copy)]
struct Options {
    a_is_k_by_m: bool,
    b_is_k_by_n: bool,
    bias_gelu: bool,
    tf32: bool,
    /// The kernel of examples/tile-kernels.
    is_users: bool,
    forced: Forced,
}

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let sizes @ [m, n, k] = case.extents()?;
    let orders = ["nn", "tn", "tt"].into_iter().filter(|order| case.has(order)).count();
    ensure!(orders <= 1, "`nn`, `tn` and `tt` exclude each other");
    let options = Options {
        a_is_k_by_m: case.has("tn") || case.has("tt"),
        b_is_k_by_n: case.has("nn") || case.has("tn"),
        bias_gelu: case.has("bias-gelu"),
        tf32: case.has("tf32"),
        is_users: case.has("user"),
        forced: Forced::of(case)?,
    };
    ensure!(
        !options.is_users || !(orders > 0 || options.bias_gelu),
        "the user's kernel has neither another order nor `bias-gelu`"
    );
    ensure!(!options.tf32 || size_of::<T>() == 4, "`tf32` is for f32");
    let bytes = [m * k, n * k, m * n].iter().sum::<usize>() * size_of::<T>();
    let plan = Plan::new(bytes, move |bench| race::<T>(bench, sizes, options)).flops(2 * m * n * k);
    if case.has("checked") {
        return Ok(plan.on("cpu-checked-sm90"));
    }
    let (left, a) = if options.a_is_k_by_m { ("a.t()", [k, m]) } else { ("a", [m, k]) };
    let (right, b) = if options.b_is_k_by_n { ("b", [k, n]) } else { ("b.t()", [n, k]) };
    // Compiled PyTorch calls cuBLAS as it is, unless it can gain by padding.
    if options.tf32 || [a[1], n, k].iter().all(|len| (len * size_of::<T>()).is_multiple_of(16)) {
        return Ok(plan);
    }
    let expression = match options.bias_gelu {
        true => format!("F.gelu({left} @ {right} + bias, approximate='tanh')"),
        false => format!("{left} @ {right}"),
    };
    let program = Program::new(expression, &[Mode::Compile]).input::<T>("a", a);
    Ok(plan.torch(program.input::<T>("b", b).input::<T>("bias", [n])))
}

fn race<T: Number + Float>(bench: &Bench, sizes: [usize; 3], options: Options) -> Result<Measured> {
    let ([m, n, k], stream) = (sizes, &bench.stream);
    let host = [data::random::<T>(m * k)?, data::random(n * k)?, data::random(n)?];
    let (a, b, bias) =
        (stream.upload(&host[0])?, stream.upload(&host[1])?, stream.upload(&host[2])?);
    let a = if options.a_is_k_by_m { a.view([k, m])?.t() } else { a.view([m, k])? };
    let b = if options.b_is_k_by_n { b.view([k, n])? } else { b.view([n, k])?.t() };
    let mut spare = [stream.scratch(m * n)?, stream.scratch(if bench.sweeps { m * n } else { 0 })?];
    let [asked, swept] = &mut spare;
    let asked = GemmArgs::new(a, b, asked.view_mut([m, n])?);
    let asked = if options.tf32 { asked.tf32() } else { asked };
    let forced = options.forced.choose::<Gemm<T>>(stream.device(), &asked)?;
    let launch = |c: &mut Buffer<T>, forced| {
        if options.is_users {
            let args = MatmulArgs::new(a, b.t(), c.view_mut([m, n])?);
            return launch_as::<Matmul<T>>(stream, args, forced);
        }
        let mut args = GemmArgs::new(a, b, c.view_mut([m, n])?);
        if options.bias_gelu {
            args = args.bias(&bias).activation(Activation::GeluTanh);
        }
        launch_as::<Gemm<T>>(stream, if options.tf32 { args.tf32() } else { args }, forced)
    };
    let product = || Product {
        sizes,
        a: &host[0],
        b: &host[1],
        a_is_k_by_m: options.a_is_k_by_m,
        b_is_k_by_n: options.b_is_k_by_n,
        bias: options.bias_gelu.then_some(&host[2]),
        tf32: options.tf32,
    };
    let check_cublas = |c: &[T]| check(&product(), c, Partials::Rounded);
    let check = |c: &[T]| check(&product(), c, Partials::Wide);
    let mut race =
        bench.race_op(m * n, |c| launch(c, forced), &check)?.cublas(product(), &check_cublas);
    if stream.device().info().is_plain_cpu() && !options.bias_gelu {
        race = race.rayon(m * n, |c| plain_product(&product(), c), &check);
    }
    let measured = if bench.torch.is_some() { race.torch() } else { race }.run()?;
    if options.is_users {
        return Ok(measured);
    }
    let sweep = bench.sweep::<Gemm<T>>(&asked, |variant| launch(swept, Some(variant)))?;
    Ok(Measured { sweep, ..measured })
}

/// Runs of a row of `c` in parallel, each by the loop that reads `b` in its order.
fn plain_product<T: Float>(product: &Product<'_, T>, c: &mut [T]) {
    const RUN: usize = 256;
    let (&Product { sizes: [_, n, k], b, .. }, zero) = (product, T::Wide::zero());
    let wide = |x: T| <T::Wide as NumCast>::from(x).unwrap_or(zero);
    c.par_chunks_mut(n).enumerate().for_each(|(row, c)| {
        let a = Vec::from_iter((0..k).map(|i| wide(product.a_at(row, i))));
        c.par_chunks_mut(RUN).enumerate().for_each(|(run, c)| {
            let (mut sums, first) = ([zero; RUN], run * RUN);
            let sums = &mut sums[..c.len()];
            if product.b_is_k_by_n {
                for (&x, line) in a.iter().zip(b.chunks(n)) {
                    sums.iter_mut()
                        .zip(&line[first..])
                        .for_each(|(sum, &y)| *sum = *sum + x * wide(y));
                }
            } else {
                for (sum, line) in sums.iter_mut().zip(b[first * k..].chunks(k)) {
                    *sum = a.iter().zip(line).fold(zero, |sum, (&x, &y)| sum + x * wide(y));
                }
            }
            c.iter_mut().zip(sums).for_each(|(to, sum)| *to = T::from(*sum).unwrap_or(T::nan()));
        });
    });
}

/// How the sums over parts of k are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Partials {
    Wide,
    /// In the output's type, as cuBLAS may keep them.
    Rounded,
}

/// Every element must be written, and a sample that has each row and each column must be right.
pub fn check<T: Number + Float>(
    product: &Product<'_, T>,
    c: &[T],
    partials: Partials,
) -> Result<()> {
    let [m, n, k] = product.sizes;
    ensure!(c.par_iter().all(|element| element.is_finite()), "an element is not finite");
    (0..m + n).into_par_iter().try_for_each(|sample| {
        let (row, col) = match sample.checked_sub(m) {
            None => (sample, fastrand::usize(..n)),
            Some(col) => (fastrand::usize(..m), col),
        };
        let b = |i: usize| {
            product.b[if product.b_is_k_by_n { i * n + col } else { col * k + i }].widen()
        };
        let terms = (0..k).map(|i| product.a_at(row, i).widen() * b(i));
        let (mut sum, size) = terms.fold((0.0, 0.0), |(sum, size), x| (sum + x, size + x.abs()));
        let mut error = data::tolerance::<T>(sum, 2.0 * (k as f64).sqrt() * size);
        // A sum of some of the terms, whose signs are random, is seldom larger than this.
        let typical = 4.0 * size / (k as f64).sqrt();
        if partials == Partials::Rounded {
            error += T::epsilon().widen() * typical;
        }
        if product.tf32 {
            error += (sum.abs() + typical) / 512.0;
        }
        if let Some(bias) = product.bias {
            let x = sum + bias[col].widen();
            sum = x / (1.0 + (-1.5957691216057308 * (x + 0.044715 * x.powi(3))).exp());
            // GELU's slope stays under 1.2.
            error = 1.2 * error + data::tolerance::<T>(x, 0.0);
        }
        let found = c[row * n + col];
        ensure!(
            (found.widen() - sum).abs() <= error,
            "[{row}, {col}] is {found}, not {sum} ± {error}"
        );
        Ok(())
    })
}
