//! `uniform` and `normal`, each `/type/shape`.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::Number;
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "uniform", options: &[], plan: typed!(plan, f32 | f64 | f16 | bf16) },
        Op { name: "normal", options: &[], plan: typed!(plan, f32 | f64 | f16 | bf16) },
    ],
    cases: &[("select", &["uniform/f32/268435456", "normal/f32/268435456"])],
};

fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let (len, is_normal) = (case.elements(), case.op == "normal");
    let race = move |bench: &Bench| {
        let launch = |y: &mut Buffer<T>| match is_normal {
            true => Normal::launch(&bench.stream, NormalArgs::new(Philox::new(1), y)),
            false => Uniform::launch(&bench.stream, UniformArgs::new(Philox::new(1), y)),
        };
        let check = |y: &[T]| {
            let moment =
                |power| y.par_iter().map(|x| x.widen().powi(power)).sum::<f64>() / len as f64;
            let (found, due) =
                ([1, 2].map(moment), if is_normal { [0.0, 1.0] } else { [0.5, 1.0 / 3.0] });
            let slack = 8.0 / (len as f64).sqrt() + T::epsilon().widen();
            ensure!(
                (0..2).all(|i| (found[i] - due[i]).abs() < slack),
                "the moments are {found:?}, not {due:?}"
            );
            Ok(())
        };
        bench.race_op(len, launch, &check)?.copy().torch().run()
    };
    // Its numbers are its own, so none of them is compared.
    let program =
        Program::new(format!("x.{}_()[:0]", case.op), &[Mode::Eager]).input::<T>("x", [len]);
    Ok(Plan::new(len * size_of::<T>(), race).torch(program))
}
