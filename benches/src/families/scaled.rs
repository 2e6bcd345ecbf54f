//! `gemm/type/MxNxK/scale=`, of 8-bit operands, and `grouped/type/MxNxK/groups=`.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use tilekit::ops::{Grain, GroupedGemm, GroupedGemmArgs, QuantLinear, QuantOutput};
use tilekit::ops::{ScaledGemm, ScaledGemmArgs};
use tilekit::{Buffer, Storage, bf16, e4m3, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Narrow, Number};
use crate::forced::{Forced, launch_as};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

macro_rules! options {
    ($($own:literal),*) => {
        &[$($own,)* "scale=tensor", "scale=row", "scale=block", "portable", "hopper", "few", "warps=", "m=", "n=",
          "cluster-m=", "cluster-n=", "split="]
    };
}

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "gemm", options: options!(), plan: typed!(plan_8_bits, e4m3 | i8) },
        Op {
            name: "grouped",
            options: options!("groups="),
            plan: typed!(plan_16_bits, f16 | bf16),
        },
        Op { name: "grouped", options: options!("groups="), plan: typed!(plan_8_bits, e4m3) },
    ],
    cases: &[(
        "quant",
        &[
            "gemm/e4m3/8192x8192x8192/scale=tensor",
            "gemm/e4m3/4096x4096x4096/scale=row",
            "gemm/e4m3/4096x7168x2048/scale=block",
            "gemm/e4m3/16x14336x4096/scale=row",
            "gemm/i8/4096x4096x4096",
            "grouped/bf16/8192x14336x4096/groups=8",
            "grouped/bf16/32768x1536x2048/groups=128",
            "grouped/bf16/512x1536x2048/groups=128",
            "grouped/e4m3/8192x14336x4096/groups=8,scale=row",
        ],
    )],
};

const MAX_GROUPS: usize = 1 << 16;

#[derive(Clone)]
struct Problem {
    sizes: [usize; 3],
    /// Of the scales of A and of B.
    grains: Option<[Grain; 2]>,
    groups: Option<Vec<i32>>,
    forced: Forced,
}

fn plan_8_bits<T: Narrow + Storage>(case: &Case) -> Result<Plan> {
    match (T::TORCH, case.choice("scale")?) {
        ("int8", None) => plan::<i8, i32>(case),
        (_, None) => bail!("it needs `scale=tensor`, `scale=row` or `scale=block`"),
        _ => plan::<T, bf16>(case),
    }
}

fn plan_16_bits<T: Narrow + Number + QuantOutput>(case: &Case) -> Result<Plan> {
    ensure!(case.choice("scale")?.is_none(), "`scale` is for 8 bits");
    plan::<T, T>(case)
}

/// Each group has from none to twice the mean, and the same at each run.
fn uneven(rows: usize, groups: usize) -> Vec<i32> {
    let mut source = fastrand::Rng::with_seed((rows ^ groups << 32) as u64);
    let shares = Vec::from_iter((0..groups).map(|_| source.usize(1..=1000)));
    let (total, mut before) = (shares.iter().sum::<usize>(), 0);
    Vec::from_iter(shares.iter().map(|share| {
        before += share;
        (before * rows / total - (before - share) * rows / total) as i32
    }))
}

fn plan<T: Narrow + Storage, O: Number + QuantOutput>(case: &Case) -> Result<Plan> {
    let sizes @ [m, n, k] = case.extents()?;
    let scale = case.choice("scale")?;
    let grains = scale.map(|scale| match scale {
        "tensor" => [Grain::Tensor; 2],
        "row" => [Grain::Row, Grain::Column],
        _ => [Grain::Block(1, 128), Grain::Block(128, 128)],
    });
    let groups = match case.op.as_str() {
        "grouped" => {
            let [count] = case.values("groups")?.context("it needs `groups=`")?;
            ensure!((1..=MAX_GROUPS).contains(&count), "`groups` is from 1 to {MAX_GROUPS}");
            ensure!(i32::try_from(m).is_ok(), "the rows must be fewer than 2^31");
            Some(uneven(m, count))
        }
        _ => None,
    };
    let used = groups.as_ref().map_or(1, |it| it.iter().filter(|&&size| size > 0).count());
    let bytes = (m * k + used * n * k) * size_of::<T>() + m * n * size_of::<O>();
    let problem = Problem { sizes, grains, groups, forced: Forced::of(case)? };
    let program = torch_program::<T>(&problem, scale);
    let plan = Plan::new(bytes, move |bench| race::<T, O>(bench, &problem)).flops(2 * m * n * k);
    Ok(match program {
        Some(program) => plan.torch(program),
        None => plan,
    })
}

/// `None` where PyTorch has no such product.
fn torch_program<T: Narrow>(problem: &Problem, scale: Option<&str>) -> Option<Program> {
    let (&Problem { sizes: [m, n, k], .. }, is_integer) = (problem, T::TORCH == "int8");
    let fits = match scale {
        _ if is_integer => scale.is_none() && m > 16,
        Some("block") => m.is_multiple_of(4) && n.is_multiple_of(128) && k.is_multiple_of(512),
        _ => true,
    };
    let is_aligned = [n, k].iter().all(|len| (len * size_of::<T>()).is_multiple_of(16));
    let new = |expression: &str, b: &[usize]| {
        let program = Program::new(expression, &[Mode::Eager]);
        program.narrow_input::<T>("a", [m, k]).narrow_input::<T>("b", b)
    };
    let scaled = |program: Program, a: &[usize], b: &[usize]| {
        program.input::<f32>("of_a", a).input::<f32>("of_b", b)
    };
    let product = "scaled_mm(a, b, of_a, of_b)";
    let program = match (&problem.groups, scale) {
        (None, None) => new("int_mm(a, b, probe)", &[n, k]).input::<f32>("probe", [1]),
        (None, Some("tensor")) => scaled(new(product, &[n, k]), &[1, 1], &[1, 1]),
        (None, Some("row")) => scaled(new(product, &[n, k]), &[1, m], &[n, 1]),
        (None, _) => scaled(new(product, &[n, k]), &[k / 128, m], &[n / 128, k / 128]),
        (Some(sizes), None | Some("row")) => {
            let b = [sizes.len(), n, k];
            let program = match scale {
                None => new("grouped_mm(a, b, ends)", &b),
                _ => scaled(new("scaled_grouped_mm(a, b, of_a, of_b, ends)", &b), &[m], &b[..2]),
            };
            program.derived("ends", format!("torch.tensor({sizes:?}).cumsum(0).int().cuda()"))
        }
        (Some(_), _) => return None,
    };
    (fits && is_aligned).then_some(program)
}

fn race<T: Narrow + Storage + Pod, O: Number + QuantOutput>(
    bench: &Bench,
    problem: &Problem,
) -> Result<Measured> {
    type Linear<T, O> = QuantLinear<T, O, <O as QuantOutput>::Bias>;
    let (&Problem { sizes: [m, n, k], grains, .. }, stream) = (problem, &bench.stream);
    let groups = problem.groups.clone().unwrap_or(vec![m as i32]);
    let host = [data::narrow::<T>(m * k)?, data::narrow(groups.len() * n * k)?];
    let [of_a, of_b] = grains.unwrap_or([Grain::Tensor; 2]);
    let shapes = [of_a.shape([m, k]), of_b.shape([k, n])];
    let counts = [shapes[0][0] * shapes[0][1], groups.len() * shapes[1][0] * shapes[1][1]];
    let scales = [data::random::<f32>(counts[0])?, data::random(counts[1])?];
    let (a, b, sizes) =
        (stream.upload(&host[0])?, stream.upload(&host[1])?, stream.upload(&groups)?);
    let on_device = [stream.upload(&scales[0])?, stream.upload(&scales[1])?];
    let (a, b) = (a.view([m, k])?, b.view([groups.len(), n, k])?.t());

    let group_of =
        groups.iter().enumerate().flat_map(|(group, &size)| (0..size).map(move |_| group));
    let group_of = Vec::from_iter(group_of);
    let scale = |which: usize, grain: Grain, first: usize, [row, col]: [usize; 2]| {
        let [rows, cols] = shapes[which];
        let [row, col] = match grain {
            Grain::Block(down, across) => [row / down, col / across],
            _ => [row.min(rows - 1), col.min(cols - 1)],
        };
        grains.map_or(1.0, |_| scales[which][(first * rows + row) * cols + col].widen())
    };
    let check = |c: &[O]| {
        data::check_sample(c, [m, n], |row, col| {
            let (group, mut sum, mut size) = (group_of[row], 0.0, 0.0);
            let (a, b) = (&host[0][row * k..][..k], &host[1][(group * n + col) * k..][..k]);
            for (block, (a, b)) in a.chunks(128).zip(b.chunks(128)).enumerate() {
                let i = block * 128;
                let factor = scale(0, of_a, 0, [row, i]) * scale(1, of_b, group, [i, col]);
                for term in a.iter().zip(b).map(|(a, b)| factor * a.value() * b.value()) {
                    (sum, size) = (sum + term, size + term.abs());
                }
            }
            let rounding = if size_of::<O>() == 2 { sum.abs() / 256.0 + size / 2e6 } else { 0.0 };
            (sum, rounding + T::SUM_ERROR * size)
        })
    };
    macro_rules! run {
        ($Op:ty, $c:ident => $args:expr) => {{
            macro_rules! args {
                ($into:expr) => {{
                    let $c = $into.view_mut([m, n])?;
                    match grains {
                        Some(_) => {
                            $args.a_scales(&on_device[0], of_a).b_scales(&on_device[1], of_b)
                        }
                        None => $args,
                    }
                }};
            }
            let mut spare = [stream.scratch::<O>(m * n)?, stream.scratch(m * n)?];
            let [asked, swept] = &mut spare;
            let asked = args!(asked);
            let forced = problem.forced.choose::<$Op>(stream.device(), &asked)?;
            let launch = |c: &mut Buffer<O>, forced| launch_as::<$Op>(stream, args!(c), forced);
            let race = bench.race_op(m * n, |c| launch(c, forced), &check)?;
            let measured = race.torch().copy().run()?;
            let sweep = bench.sweep::<$Op>(&asked, |variant| launch(swept, Some(variant)))?;
            Ok(Measured { sweep, ..measured })
        }};
    }
    match problem.groups {
        Some(_) => run!(GroupedGemm<Linear<T, O>>, c => GroupedGemmArgs::new(a, b, &sizes, c)),
        None => run!(ScaledGemm<Linear<T, O>>, c => ScaledGemmArgs::new(a, b.reshape([k, n])?, c)),
    }
}
