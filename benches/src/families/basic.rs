//! `add/type/shape[/offsets=A,B,C]`: `c = a + b`, each starting that many elements into its buffer.

use anyhow::Result;
use rayon::prelude::*;
use tilekit::ops::{VectorAdd, VectorAddArgs};
use tilekit::{Launch, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::Mode;
use crate::peers::{cub, torch};
use crate::plan::Plan;
use crate::race::Bench;
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[Op {
        name: "add",
        options: &["offsets="],
        plan: typed!(plan, f32 | f64 | f16 | bf16 | i32 | u32 | i64 | u8),
    }],
    cases: &[
        (
            "core",
            &[
                "add/f32/268435456",
                "add/bf16/268435456",
                "add/bf16/268435453/offsets=1,2,3",
                "add/f32/10000000/cpu",
            ],
        ),
        (
            "sizes",
            &[
                "add/f32/65536",
                "add/f32/1048576",
                "add/f32/4194304",
                "add/f32/16777216",
                "add/f32/268435456",
            ],
        ),
    ],
};

fn plan<T: Number>(case: &Case) -> Result<Plan> {
    let len = case.elements();
    let offsets @ [i, j, k] = case.values("offsets")?.unwrap_or_default();
    let transform = format!(
        "cub::DeviceTransform::Transform(scratch, scratch_bytes, \
         cuda::std::make_tuple(in[0] + {i}, in[1] + {j}), out + {k}, count, \
         cuda::std::plus<In>(), stream)"
    );
    let torch = match offsets {
        [0, 0, 0] => torch::Program::new("a + b", &[Mode::Eager, Mode::Compile]),
        _ => {
            torch::Program::new(format!("torch.add(a[{i}:], b[{j}:], out=c[{k}:])"), &[Mode::Eager])
                .input::<T>("c", [k + len])
        }
    };
    Ok(Plan::new(3 * len * size_of::<T>(), move |bench| race::<T>(bench, len, offsets))
        .cub(cub::Program::new::<T, T>("cub/device/device_transform.cuh", len, transform))
        .torch(torch.input::<T>("a", [i + len]).input::<T>("b", [j + len])))
}

fn race<T: Number>(bench: &Bench, len: usize, [i, j, k]: [usize; 3]) -> Result<Measured> {
    let stream = &bench.stream;
    let (a, b) = (data::random::<T>(i + len)?, data::random::<T>(j + len)?);
    let (our_a, our_b) = (stream.upload(&a)?, stream.upload(&b)?);
    let check = |c: &[T]| data::check_equal(&c[k..], |index| a[i + index] + b[j + index]);
    let in_parallel = |c: &mut [T]| {
        c[k..].par_iter_mut().zip(&a[i..]).zip(&b[j..]).for_each(|((c, &a), &b)| *c = a + b);
    };
    let race = bench.race_op(
        k + len,
        |c| {
            let (a, b) = (our_a.slice(i..)?, our_b.slice(j..)?);
            VectorAdd::launch(stream, VectorAddArgs::new(a, b, c.slice_mut(k..)?))
        },
        &check,
    )?;
    // SAFETY: the program touches `len` elements of each buffer, from its offset on.
    let race = unsafe { race.cub(&[&a, &b], k + len, &check) };
    race.copy().torch().rayon(k + len, in_parallel, &check).run()
}
