//! `sum`, `argmax` and `scan`, each `/type/shape[/axis=A]`. Without an axis the shape is one line.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::lanes::Lanes;
use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::cub;
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "sum", options: &["axis="], plan: typed!(plan_sum, f32 | f64 | f16 | bf16) },
        Op {
            name: "argmax",
            options: &["axis="],
            plan: typed!(plan_argmax, f32 | f64 | f16 | bf16),
        },
        Op { name: "scan", options: &["axis="], plan: typed!(plan_scan, f32 | f64 | f16 | bf16) },
    ],
    cases: &[(
        "memory",
        &[
            "sum/f32/268435456",
            "argmax/bf16/268435456",
            "sum/bf16/16384x16384/axis=0",
            "sum/bf16/16384x16384/axis=1",
            "sum/bf16/16383x16385/axis=0",
            "scan/f32/268435456",
            "scan/bf16/268435456",
        ],
    )],
};

impl Lanes {
    /// CUB sums in the element's type, which is fair only for the wide ones.
    fn suits_cub<T>(self) -> bool {
        self.count() == 1 && size_of::<T>() >= 4
    }
}

/// Kahan's sum, as a plain one of many `f64` is further from the truth than what it would check.
#[derive(Default)]
pub(super) struct Compensated {
    sum: f64,
    excess: f64,
}

impl Compensated {
    /// Gives the sum so far.
    pub(super) fn add(&mut self, term: f64) -> f64 {
        let (before, term) = (self.sum, term - self.excess);
        self.sum += term;
        self.excess = self.sum - before - term;
        self.sum
    }
}

/// A sum's error grows as the root of its length, and so does the sum of random terms.
fn sum_tolerance<T: Number + Float>(sum: f64, len: usize) -> f64 {
    data::tolerance::<T>(sum, 256.0 * (len as f64).sqrt())
}

fn plan_sum<T: Number + Float>(case: &Case) -> Result<Plan> {
    let lanes = Lanes::of(case)?;
    let bytes = (lanes.elements() + lanes.count()) * size_of::<T>();
    let plan = Plan::new(bytes, move |bench| race_sum::<T>(bench, lanes))
        .torch(lanes.torch::<T>(|axis| format!("torch.sum(x, {axis})")));
    let call = "cub::DeviceReduce::Sum(scratch, scratch_bytes, in[0], out, count, stream)";
    let program = cub::Program::new::<T, T>("cub/device/device_reduce.cuh", lanes.elements(), call);
    Ok(if lanes.suits_cub::<T>() { plan.cub(program) } else { plan })
}

pub(super) fn reduction<'a, T: Number, O: Number>(
    reduction: Reduction,
    lanes: Lanes,
    x: &'a Buffer<T>,
    y: &'a mut Buffer<O>,
) -> tilekit::Result<ReduceArgs<'a, T, O>> {
    Ok(ReduceArgs::new(reduction, x.view(lanes.0)?, y.view_mut([lanes.0[0], lanes.0[2]])?).axis(1))
}

pub(super) fn scan<'a, T: Number>(
    lanes: Lanes,
    x: &'a Buffer<T>,
    y: &'a mut Buffer<T>,
) -> tilekit::Result<ScanArgs<'a, T>> {
    Ok(ScanArgs::new(x.view(lanes.0)?, y.view_mut(lanes.0)?).axis(1))
}

/// With `--sweep`, adds the time of each variant. `args` makes the arguments for an output of `len` elements.
macro_rules! swept {
    ($measured:expr, $op:ty, $bench:expr, $len:expr, |$y:ident| $args:expr) => {{
        let (measured, stream) = ($measured, &$bench.stream);
        if !$bench.sweeps {
            return Ok(measured);
        }
        let (mut asked, mut written) = (stream.scratch($len)?, stream.scratch($len)?);
        let $y = &mut asked;
        let sweep = $bench.sweep::<$op>(&$args, |variant| {
            let $y = &mut written;
            <$op>::launch_variant(stream, $args, variant)
        })?;
        Ok(Measured { sweep, ..measured })
    }};
}

fn race_sum<T: Number + Float>(bench: &Bench, lanes: Lanes) -> Result<Measured> {
    let host = data::random::<T>(lanes.elements())?;
    let x = bench.stream.upload(&host)?;
    let sum = |lane| {
        let mut total = Compensated::default();
        lanes.places(lane).fold(0.0, |_, i| total.add(host[i].widen()))
    };
    let sums: Vec<_> = (0..lanes.count()).into_par_iter().map(sum).collect();
    let check = |y: &[T]| {
        data::check_close(y, |lane| (sums[lane], sum_tolerance::<T>(sums[lane], lanes.0[1])))
    };
    let launch =
        |y: &mut _| Reduce::launch(&bench.stream, reduction(Reduction::Sum, lanes, &x, y)?);
    let race = bench.race_op(lanes.count(), launch, &check)?;
    // SAFETY: the program reads the input and writes one element.
    let race = if lanes.suits_cub::<T>() { unsafe { race.cub(&[&host], 1, &check) } } else { race };
    let measured = race.copy().torch().run()?;
    swept!(measured, Reduce<T, T>, bench, lanes.count(), |y| reduction(Reduction::Sum, lanes, &x, y)?)
}

fn plan_argmax<T: Number + Float>(case: &Case) -> Result<Plan> {
    let lanes = Lanes::of(case)?;
    let race = move |bench: &Bench| {
        let host = data::random::<T>(lanes.elements())?;
        let x = bench.stream.upload(&host)?;
        let first_greatest = |lane| {
            let values = lanes.places(lane).map(|i| host[i].widen()).zip(0..);
            values.fold((f64::MIN, 0), |best, next| if next.0 > best.0 { next } else { best }).1
        };
        let check = |y: &[i64]| data::check_equal(y, first_greatest);
        let which = Reduction::ArgMax;
        let launch = |y: &mut _| Reduce::launch(&bench.stream, reduction(which, lanes, &x, y)?);
        let measured = bench.race_op(lanes.count(), launch, &check)?.copy().torch().run()?;
        swept!(measured, Reduce<T, i64>, bench, lanes.count(), |y| reduction(which, lanes, &x, y)?)
    };
    let bytes = lanes.elements() * size_of::<T>() + lanes.count() * size_of::<i64>();
    Ok(Plan::new(bytes, race).torch(lanes.torch::<T>(|axis| format!("torch.argmax(x, {axis})"))))
}

fn plan_scan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let lanes = Lanes::of(case)?;
    let plan =
        Plan::new(2 * lanes.elements() * size_of::<T>(), move |bench| race_scan::<T>(bench, lanes));
    let call = "cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, in[0], out, count, stream)";
    let program = cub::Program::new::<T, T>("cub/device/device_scan.cuh", lanes.elements(), call);
    let plan = if lanes.suits_cub::<T>() { plan.cub(program) } else { plan };
    // PyTorch's running sum of a 16-bit type is kept in that type, and is far from the true one.
    Ok(if size_of::<T>() >= 4 {
        plan.torch(lanes.torch::<T>(|axis| format!("torch.cumsum(x, {axis})")))
    } else {
        plan
    })
}

fn race_scan<T: Number + Float>(bench: &Bench, lanes: Lanes) -> Result<Measured> {
    let (stream, host) = (&bench.stream, data::random::<T>(lanes.elements())?);
    let x = stream.upload(&host)?;
    let check = |y: &[T]| {
        (0..lanes.count()).into_par_iter().try_for_each(|lane| {
            let (mut total, slack) = (Compensated::default(), sum_tolerance::<T>(0.0, lanes.0[1]));
            let share = data::tolerance::<T>(1.0, 0.0);
            lanes.places(lane).try_for_each(|i| {
                let sum = total.add(host[i].widen());
                ensure!(
                    (y[i].widen() - sum).abs() <= slack + share * sum.abs(),
                    "element {i} is {}, not {sum}",
                    y[i]
                );
                Ok(())
            })
        })
    };
    let launch = |y: &mut _| Scan::launch(stream, scan(lanes, &x, y)?);
    let race = bench.race_op(host.len(), launch, &check)?;
    let race = if lanes.suits_cub::<T>() {
        // SAFETY: the program reads the input and writes as many elements.
        unsafe { race.cub(&[&host], host.len(), &check) }
    } else {
        race
    };
    swept!(race.copy().torch().run()?, Scan<T>, bench, host.len(), |y| scan(lanes, &x, y)?)
}
