//! `gemm/type/MxNxK/weights=`, against the same product in 16 bits.

use anyhow::{Context, Result};
use rayon::prelude::*;
use tilekit::ops::{PackedGemm, PackedGemmArgs, PackedWeights, QuantLinear, QuantOutput, Weights};
use tilekit::{Buffer, Float, bf16, f16};

use super::gemm::{Partials, check};
use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::forced::{Forced, launch_as};
use crate::peers::cublas::Product;
use crate::plan::Plan;
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "gemm",
        options: &[
            "weights=i4",
            "weights=i8",
            "portable",
            "hopper",
            "few",
            "warps=",
            "m=",
            "n=",
            "cluster-m=",
            "cluster-n=",
            "split=",
        ],
        plan: typed!(plan, f16 | bf16),
    }],
    cases: &[(
        "quant",
        &[
            "gemm/bf16/1x28672x4096/weights=i4",
            "gemm/bf16/16x28672x4096/weights=i4",
            "gemm/bf16/512x28672x4096/weights=i4",
            "gemm/bf16/16x28672x4096/weights=i8",
        ],
    )],
};

/// The values of k that share a scale.
const GROUP: usize = 128;

fn plan<T: Number + Float + QuantOutput>(case: &Case) -> Result<Plan> {
    type Packed<T> = PackedGemm<QuantLinear<T, T, <T as QuantOutput>::Bias>>;
    let sizes @ [m, n, k] = case.extents()?;
    let bits = if case.choice("weights")?.context("it needs `weights=`")? == "i4" { 4 } else { 8 };
    let (groups, forced) = (k.div_ceil(GROUP), Forced::of(case)?);
    let bytes = (m * k + m * n + groups * n) * size_of::<T>() + n * k * bits / 8;
    let plan = Plan::new(bytes, move |bench| {
        let (stream, x) = (&bench.stream, data::random::<T>(m * k)?);
        let (mut codes, mut scales) = (data::narrow::<i8>(n * k)?, data::random::<T>(n * groups)?);
        codes.par_iter_mut().for_each(|code| *code >>= 8 - bits);
        let round = |value: f64| T::from(value).unwrap_or(T::nan());
        scales.par_iter_mut().for_each(|it| *it = round(it.widen() / f64::from(1 << (bits - 1))));
        let mut decoded = data::filled(n * k, T::zero())?;
        let lines =
            decoded.par_chunks_mut(k).zip(codes.par_chunks(k)).zip(scales.par_chunks(groups));
        lines.for_each(|((line, codes), scales)| {
            for (i, (weight, &code)) in line.iter_mut().zip(codes).enumerate() {
                *weight = round(f64::from(code) * scales[i / GROUP].widen());
            }
        });
        let (a, codes, scales) =
            (stream.upload(&x)?, stream.upload(&codes)?, stream.upload(&scales)?);
        let (a, codes, scales) = (a.view([m, k])?, codes.view([n, k])?, scales.view([n, groups])?);
        let weights = match bits {
            4 => Weights::int4(codes.t(), scales.t(), GROUP),
            _ => Weights::int8(codes.t(), scales.t(), GROUP),
        };
        let weights = PackedWeights::<T>::new(stream, weights)?;
        let mut spare = [stream.scratch::<T>(m * n)?, stream.scratch(m * n)?];
        let [asked, swept] = &mut spare;
        let asked = PackedGemmArgs::new(a, &weights, asked.view_mut([m, n])?);
        let forced = forced.choose::<Packed<T>>(stream.device(), &asked)?;
        let launch = |c: &mut Buffer<T>, forced| {
            let args = PackedGemmArgs::new(a, &weights, c.view_mut([m, n])?);
            launch_as::<Packed<T>>(stream, args, forced)
        };
        let product = || Product {
            sizes,
            a: &x,
            b: &decoded,
            a_is_k_by_m: false,
            b_is_k_by_n: false,
            bias: None,
            tf32: false,
        };
        let check_ours = |c: &[T]| check(&product(), c, Partials::Wide);
        let check_peer = |c: &[T]| check(&product(), c, Partials::Rounded);
        let race = bench.race_op(m * n, |c| launch(c, forced), &check_ours)?;
        let measured = race.cublas(product(), &check_peer).copy().run()?;
        let sweep = bench.sweep::<Packed<T>>(&asked, |variant| launch(swept, Some(variant)))?;
        Ok(Measured { sweep, ..measured })
    });
    Ok(plan.flops(2 * m * n * k))
}
