//! `select`, `histogram`, `where` and `scatter-add`, each `/type/shape`.

use anyhow::{Result, ensure};
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, Operand, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::cub;
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::{Bench, side};

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "select", options: &[], plan: typed!(plan_select, f32 | f64 | f16 | bf16) },
        Op { name: "histogram", options: &[], plan: typed!(plan_histogram, u8 | f32) },
        Op { name: "where", options: &[], plan: typed!(plan_where, f32 | f64 | f16 | bf16) },
        Op { name: "scatter-add", options: &[], plan: typed!(plan_scatter_add, f32 | f64) },
    ],
    cases: &[("select", &["select/f32/268435456", "histogram/u8/268435456"])],
};

/// By a mask that keeps half.
fn plan_select<T: Number>(case: &Case) -> Result<Plan> {
    let len = case.elements();
    // CUB's count follows its output, at an address that suits it.
    let room = len.next_multiple_of(8);
    let race = move |bench: &Bench| {
        let (stream, host) = (&bench.stream, data::random::<T>(len)?);
        let flags = Vec::from_iter(data::spread::<u8>(room)?.into_iter().map(|bits| bits < 128));
        let kept = Vec::from_iter(host.iter().zip(&flags).filter(|it| *it.1).map(|it| *it.0));
        let (x, mask) = (stream.upload(&host)?, stream.upload(&flags[..len])?);
        let check = |y: &[T], count: i64| {
            ensure!(count == kept.len() as i64, "the count is {count}, not {}", kept.len());
            data::check_equal(&y[..kept.len()], |i| kept[i])
        };
        let sample = |(y, count): &mut (Buffer<T>, Buffer<i64>)| {
            bench.time_launch(&mut || {
                Select::launch(stream, SelectArgs::new(&x, &mask, &mut *y, &mut *count))
            })
        };
        let ours = side((bench.poisoned(len)?, bench.poisoned(1)?), sample, |(y, count)| {
            check(&stream.download(&*y)?, stream.download(&*count)?[0])
        });
        let check_cub = |out: &[T]| {
            check(out, bytemuck::pod_read_unaligned(bytemuck::cast_slice(&out[room..])))
        };
        let flags = bytemuck::pod_collect_to_vec::<_, T>(&flags);
        // SAFETY: the program reads the elements and a byte for each, and writes at most as many, and 8 bytes.
        let race = unsafe {
            bench.race(ours).cub(&[&host, &flags], room + 8 / size_of::<T>(), &check_cub)
        };
        race.copy().run()
    };
    let call = format!(
        "cub::DeviceSelect::Flagged(scratch, scratch_bytes, in[0], (const bool*)in[1], out, \
         (int64_t*)(out + {room}), count, stream)"
    );
    let program = cub::Program::new::<T, T>("cub/device/device_select.cuh", len, call);
    Ok(Plan::new(len + (len + len / 2) * size_of::<T>(), race).cub(program))
}

/// In 256 bins: of all bytes, or from -1 to 1.
fn plan_histogram<T: Number>(case: &Case) -> Result<Plan> {
    let len = case.elements();
    let (low, high) = if T::IS_FLOAT { (-1.0, 1.0) } else { (0.0, 256.0) };
    let race = move |bench: &Bench| {
        let (mut host, mut counts) = (data::spread::<T>(len)?, [0; 256]);
        for x in &mut host {
            // CUB bins floats in their own type, so they keep clear of the edges.
            let bin = ((x.widen() - low) * 256.0 / (high - low)) as usize;
            *x = T::from(low + (bin as f64 + 0.5) * (high - low) / 256.0).unwrap_or(*x);
            counts[bin] += 1;
        }
        let (x, range) = (bench.stream.upload(&host)?, T::from(low).zip(T::from(high)));
        let launch = |y: &mut Buffer<i64>| {
            let args = HistogramArgs::new(&x, y);
            Histogram::launch(
                &bench.stream,
                if let Some((low, high)) = range { args.range(low..high) } else { args },
            )
        };
        let check = |y: &[i64]| data::check_equal(y, |bin| counts[bin]);
        let check_cub = |y: &[u32]| data::check_equal(y, |bin| counts[bin] as u32);
        // SAFETY: the program reads the input and writes 256 counts.
        unsafe { bench.race_op(256, launch, &check)?.cub(&[&host], 256, &check_cub) }.copy().run()
    };
    let range = if T::IS_FLOAT { "-1.0f, 1.0f" } else { "0, 256" };
    let call = format!(
        "cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, in[0], out, 257, {range}, count, stream)"
    );
    let program = cub::Program::new::<T, u32>("cub/device/device_histogram.cuh", len, call);
    Ok(Plan::new(len * size_of::<T>(), race).cub(program))
}

/// `where(x > y, x, 0)`, in two launches.
fn plan_where<T: Number>(case: &Case) -> Result<Plan> {
    let len = case.elements();
    let race = move |bench: &Bench| {
        let (stream, a, b) = (&bench.stream, data::random::<T>(len)?, data::random::<T>(len)?);
        let (x, y, mut mask) = (stream.upload(&a)?, stream.upload(&b)?, stream.zeros(len)?);
        let launch = |z: &mut Buffer<T>| {
            Compare::launch(stream, CompareArgs::new(Comparison::Gt, &x, &y, &mut mask))?;
            Where::launch(stream, WhereArgs::new(&mask, &x, Operand::Scalar(T::zero()), z))
        };
        let check = |z: &[T]| data::check_equal(z, |i| if a[i] > b[i] { a[i] } else { T::zero() });
        bench.race_op(len, launch, &check)?.copy().torch().run()
    };
    let program = Program::new("torch.where(x > y, x, 0.0)", &[Mode::Eager]);
    Ok(Plan::new(len * (4 * size_of::<T>() + 2), race)
        .torch(program.input::<T>("x", [len]).input::<T>("y", [len])))
}

/// Rows into a table of 100 that starts as zeros. PyTorch's form here is also the one that repeats.
fn plan_scatter_add<T: Number + Float>(case: &Case) -> Result<Plan> {
    let [rows, cols] = case.extents()?;
    let race = move |bench: &Bench| {
        let (stream, host, places) =
            (&bench.stream, data::random::<T>(rows * cols)?, data::random::<i64>(rows)?);
        let mut sums = vec![0.0; 100 * cols];
        host.iter()
            .enumerate()
            .for_each(|(i, x)| sums[places[i / cols] as usize * cols + i % cols] += x.widen());
        let (x, indices, mut bad) =
            (stream.upload(&host)?, stream.upload(&places)?, stream.zeros(1)?);
        let launch = |y: &mut Buffer<T>| {
            Fill::launch(stream, FillArgs::new(T::zero(), &mut *y))?;
            let args = ScatterArgs::new(x.view([rows, cols])?, &indices, y.view_mut([100, cols])?);
            Scatter::launch(stream, args.axis(0).accumulate().bad_count(&mut bad))
        };
        let tolerance = |sum| data::tolerance::<T>(sum, 64.0 * (rows as f64).sqrt());
        let check = |y: &[T]| data::check_close(y, |i| (sums[i], tolerance(sums[i])));
        bench.race_op(100 * cols, launch, &check)?.copy().torch().run()
    };
    let program = Program::new(
        format!("x.new_zeros(100, {cols}).index_put_((i,), x, accumulate=True)"),
        &[Mode::Eager],
    );
    let bytes = (rows + 100) * cols * size_of::<T>() + rows * size_of::<i64>();
    Ok(Plan::new(bytes, race)
        .torch(program.input::<T>("x", [rows, cols]).input::<i64>("i", [rows])))
}
