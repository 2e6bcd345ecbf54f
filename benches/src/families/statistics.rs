//! `l2`, `variance`, `logsumexp` and `cummax`, each `/type/shape[/axis=A]`.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::lanes::Lanes;
use super::reduce::{Compensated, reduction, scan};
use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::cub;
use crate::plan::Plan;
use crate::race::Bench;

pub const FAMILY: Family = Family {
    ops: &[
        statistic("l2"),
        statistic("variance"),
        statistic("logsumexp"),
        Op {
            name: "cummax",
            options: &["axis=", "reverse"],
            plan: typed!(plan_cummax, f32 | f64 | f16 | bf16),
        },
    ],
    cases: &[],
};

const fn statistic(name: &'static str) -> Op {
    Op { name, options: &["axis="], plan: typed!(plan_statistic, f32 | f64 | f16 | bf16) }
}

fn reference(which: Reduction, len: usize, element: &dyn Fn(usize) -> f64) -> f64 {
    let sum = |term: &dyn Fn(f64) -> f64| {
        let mut total = Compensated::default();
        (0..len).fold(0.0, |_, i| total.add(term(element(i))))
    };
    match which {
        Reduction::L2 => sum(&|x| x * x).sqrt(),
        Reduction::LogSumExp => sum(&f64::exp).ln(),
        _ => {
            let mean = sum(&|x| x) / len as f64;
            sum(&|x| (x - mean).powi(2)) / (len - 1) as f64
        }
    }
}

fn plan_statistic<T: Number + Float>(case: &Case) -> Result<Plan> {
    let lanes @ Lanes([_, len, _]) = Lanes::of(case)?;
    let (which, function) = match case.op.as_str() {
        "l2" => (Reduction::L2, "linalg.vector_norm"),
        "logsumexp" => (Reduction::LogSumExp, "logsumexp"),
        _ => (Reduction::Variance, "var"),
    };
    ensure!(len > 1 || which != Reduction::Variance, "a variance needs two elements");
    let race = move |bench: &Bench| {
        let host = data::random::<T>(lanes.elements())?;
        let x = bench.stream.upload(&host)?;
        let of_lane = |lane| reference(which, len, &|i| host[lanes.place(lane, i)].widen());
        let due: Vec<_> = (0..lanes.count()).into_par_iter().map(of_lane).collect();
        let close = |value: f64| (value, data::tolerance::<T>(value, 64.0 * value.max(1.0)));
        let check = |y: &[T]| data::check_close(y, |lane| close(due[lane]));
        let launch = |y: &mut _| Reduce::launch(&bench.stream, reduction(which, lanes, &x, y)?);
        bench.race_op(lanes.count(), launch, &check)?.copy().torch().run()
    };
    Ok(Plan::new((lanes.elements() + lanes.count()) * size_of::<T>(), race)
        .torch(lanes.torch::<T>(|axis| format!("torch.{function}(x, dim={axis})"))))
}

fn plan_cummax<T: Number>(case: &Case) -> Result<Plan> {
    let (lanes @ Lanes([_, len, _]), reverses) = (Lanes::of(case)?, case.has("reverse"));
    let suits_cub = lanes.count() == 1 && !reverses;
    let race = move |bench: &Bench| {
        let host = data::random::<T>(lanes.elements())?;
        let place = |lane, i| lanes.place(lane, if reverses { len - 1 - i } else { i });
        let mut due = host.clone();
        for lane in 0..lanes.count() {
            let mut greatest = host[place(lane, 0)];
            for at in (1..len).map(|i| place(lane, i)) {
                greatest = if host[at] > greatest { host[at] } else { greatest };
                due[at] = greatest;
            }
        }
        let (x, check) = (bench.stream.upload(&host)?, |y: &[T]| data::check_equal(y, |i| due[i]));
        let launch = |y: &mut Buffer<T>| {
            let args = scan(lanes, &x, y)?.reduction(Reduction::Max);
            Scan::launch(&bench.stream, if reverses { args.reverse() } else { args })
        };
        let race = bench.race_op(host.len(), launch, &check)?;
        // SAFETY: the program reads the input and writes as many elements.
        let race = if suits_cub { unsafe { race.cub(&[&host], len, &check) } } else { race };
        race.copy().torch().run()
    };
    let plan =
        Plan::new(2 * lanes.elements() * size_of::<T>(), race).torch(lanes.torch::<T>(|axis| {
            match reverses {
                true => format!("x.flip({axis}).cummax({axis})[0].flip({axis})"),
                false => format!("x.cummax({axis})[0]"),
            }
        }));
    let call = "cub::DeviceScan::InclusiveScan(scratch, scratch_bytes, in[0], out, \
                cuda::maximum<>(), count, stream)";
    let program = cub::Program::new::<T, T>("cub/device/device_scan.cuh", len, call);
    Ok(if suits_cub { plan.cub(program) } else { plan })
}
