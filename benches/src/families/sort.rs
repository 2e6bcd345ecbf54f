//! `sort/type/shape[/axis=A,indices]`, and `topk/type/shape/k=K` along the last axis.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Launch, bf16, f16};

use super::lanes::Lanes;
use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::cub;
use crate::plan::Plan;
use crate::race::{Bench, side};
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[
        Op {
            name: "sort",
            options: &["axis=", "indices"],
            plan: typed!(plan_sort, f32 | f64 | f16 | bf16 | u32 | i32 | i64),
        },
        Op { name: "topk", options: &["k="], plan: typed!(plan_top_k, f32 | f64 | f16 | bf16) },
    ],
    cases: &[(
        "select",
        &[
            "sort/u32/268435456",
            "sort/f32/67108864/indices",
            "sort/f32/65536x1024/axis=1,indices",
            "topk/f32/64x128256/k=50",
            "topk/f32/65536x256/k=8",
            "topk/f32/1x67108864/k=1024",
        ],
    )],
};

/// The first `k` of each lane's stable order, as keys and as indices.
fn reference<T: Number>(x: &[T], lanes: Lanes, k: usize, descending: bool) -> (Vec<T>, Vec<i64>) {
    let order = |a: &(T, i64), b: &(T, i64)| {
        let by_key = if descending { b.0.partial_cmp(&a.0) } else { a.0.partial_cmp(&b.0) };
        by_key.unwrap_or(std::cmp::Ordering::Equal).then(a.1.cmp(&b.1))
    };
    let start = |lane| {
        let mut pairs = Vec::from_iter(lanes.places(lane).map(|at| x[at]).zip(0..));
        pairs.select_nth_unstable_by(k - 1, order);
        pairs.truncate(k);
        pairs.par_sort_unstable_by(order);
        pairs
    };
    let (starts, after): (Vec<_>, _) =
        ((0..lanes.count()).into_par_iter().map(start).collect(), lanes.0[2]);
    let at = |place: usize| starts[place / after / k * after + place % after][place / after % k];
    (0..lanes.count() * k).into_par_iter().map(at).unzip()
}

fn plan_sort<T: Number>(case: &Case) -> Result<Plan> {
    let (lanes, has_indices) = (Lanes::of(case)?, case.has("indices"));
    let bytes =
        lanes.elements() * (2 * size_of::<T>() + if has_indices { size_of::<i64>() } else { 0 });
    let mut plan = Plan::new(bytes, move |bench| race_sort::<T>(bench, lanes, has_indices));
    // PyTorch's integers are under 100, which makes another job.
    if T::IS_FLOAT {
        plan = plan
            .torch(lanes.torch::<T>(|axis| format!("torch.sort(x, dim={axis}, stable=True)[0]")));
    }
    // CUB is given the indices to start from, and puts the keys after those that it has sorted.
    let call = match has_indices {
        true => {
            "cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, in[0], (Out*)((int64_t*)out + count), \
                 (const int64_t*)in[1], (int64_t*)out, count, 0, 8 * sizeof(In), stream)"
        }
        false => {
            "cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, in[0], out, count, 0, 8 * sizeof(In), stream)"
        }
    };
    let program =
        cub::Program::new::<T, T>("cub/device/device_radix_sort.cuh", lanes.elements(), call);
    Ok(if lanes.count() == 1 { plan.cub(program) } else { plan })
}

fn race_sort<T: Number>(bench: &Bench, lanes: Lanes, has_indices: bool) -> Result<Measured> {
    let (stream, len) = (&bench.stream, lanes.elements());
    let host = data::spread::<T>(len)?;
    let (x, (keys, mut indices)) =
        (stream.upload(&host)?, reference(&host, lanes, lanes.0[1], false));
    indices.truncate(if has_indices { len } else { 0 });
    let check = |y: &[T], found: &[i64]| {
        data::check_equal(y, |i| keys[i]).and(data::check_equal(found, |i| indices[i]))
    };
    let sample = |(y, found): &mut (Buffer<T>, Buffer<i64>)| {
        bench.time_launch(&mut || {
            let args = SortArgs::new(x.view(lanes.0)?, y.view_mut(lanes.0)?).axis(1);
            Sort::launch(
                stream,
                if has_indices { args.indices(found.view_mut(lanes.0)?) } else { args },
            )
        })
    };
    let outputs = (bench.poisoned(len)?, bench.poisoned(indices.len())?);
    let race = bench.race(side(outputs, sample, |(y, found)| {
        check(&stream.download(&*y)?, &stream.download(&*found)?)
    }));
    let (first, words) =
        (Vec::from_iter(0..indices.len() as i64), size_of_val(&indices[..]) / size_of::<T>());
    let check_cub = |out: &[T]| check(&out[words..], &bytemuck::pod_collect_to_vec(&out[..words]));
    let inputs = [&host[..], bytemuck::cast_slice(&first)];
    let inputs = &inputs[..1 + usize::from(has_indices)];
    let race = if lanes.count() == 1 {
        // SAFETY: the program reads the keys and any indices, and writes as many of each.
        unsafe { race.cub(inputs, words + len, &check_cub) }
    } else {
        race
    };
    race.torch().run()
}

fn plan_top_k<T: Number>(case: &Case) -> Result<Plan> {
    let ([rows, len], [k]) = (case.extents()?, case.values("k")?.context("it needs `k=`")?);
    ensure!((1..=len).contains(&k), "`k` must be from 1 to {len}");
    let lanes = Lanes([rows, len, 1]);
    let race = move |bench: &Bench| {
        let (stream, host) = (&bench.stream, data::random::<T>(rows * len)?);
        let (x, (keys, indices)) = (stream.upload(&host)?, reference(&host, lanes, k, true));
        let sample = |(y, found): &mut (Buffer<T>, Buffer<i64>)| {
            bench.time_launch(&mut || {
                let args = TopKArgs::new(x.view([rows, len])?, y.view_mut([rows, k])?);
                TopK::launch(stream, args.indices(found.view_mut([rows, k])?))
            })
        };
        let ours =
            side((bench.poisoned(rows * k)?, bench.poisoned(rows * k)?), sample, |(y, found)| {
                data::check_equal(&stream.download(&*y)?, |i| keys[i])?;
                data::check_equal(&stream.download(&*found)?, |i| indices[i])
            });
        bench.race(ours).copy().torch().run()
    };
    let bytes = rows * (len + k) * size_of::<T>() + rows * k * size_of::<i64>();
    // Which of equal keys PyTorch takes depends on their type, so only the keys are checked.
    Ok(Plan::new(bytes, race)
        .torch(lanes.torch::<T>(|axis| format!("torch.topk(x, {k}, {axis})[0]"))))
}
