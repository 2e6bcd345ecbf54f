//! `sin`, `softplus`, `floor`, `clamp` and `pow`, each `/type/shape[/transposed]`. Each stands for
//! those that share its kernel or its cost.

use anyhow::Result;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, Operand, Stream, View, ViewMut, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::Bench;

pub const FAMILY: Family =
    Family { ops: &[op("sin"), op("softplus"), op("floor"), op("clamp"), op("pow")], cases: &[] };

const fn op(name: &'static str) -> Op {
    Op { name, options: &["transposed"], plan: typed!(plan, f32 | f64 | f16 | bf16) }
}

type Ours<T> = fn(&Stream, View<'_, T>, ViewMut<'_, T>) -> tilekit::Result<()>;

/// Ours, the reference, and the start of PyTorch's call.
fn forms<T: Number + Float>(op: &str) -> (Ours<T>, fn(f64) -> f64, &'static str) {
    fn unary<T: Number>(
        stream: &Stream,
        (function, x, y): (Function, View<'_, T>, ViewMut<'_, T>),
    ) -> tilekit::Result<()> {
        Unary::launch(stream, UnaryArgs::new(function, x, y))
    }
    match op {
        "sin" => (|on, x, y| unary(on, (Function::Sin, x, y)), f64::sin, "torch.sin(x.t()"),
        "floor" => (|on, x, y| unary(on, (Function::Floor, x, y)), f64::floor, "torch.floor(x.t()"),
        "softplus" => (
            |on, x, y| unary(on, (Function::Softplus, x, y)),
            |x| x.exp().ln_1p(),
            "torch.nn.functional.softplus(x.t()",
        ),
        "clamp" => (
            |on, x, y| {
                let [low, high] =
                    [T::zero(), T::one() / (T::one() + T::one())].map(Operand::Scalar);
                Clamp::launch(on, ClampArgs::new(x, low, high, y))
            },
            |x| x.clamp(0.0, 0.5),
            "torch.clamp(x.t(), 0, 0.5",
        ),
        _ => (
            |on, x, y| {
                let base = Operand::Scalar(T::one() + T::one() + T::one());
                Binary::launch(on, BinaryArgs::new(Operator::Pow, base, x, y))
            },
            |x| 3f64.powf(x),
            "torch.pow(3, x.t()",
        ),
    }
}

/// With `transposed`, the input is stored as the transpose of the output.
fn plan<T: Number + Float>(case: &Case) -> Result<Plan> {
    let (ours, reference, call) = forms::<T>(&case.op);
    let [rows, cols] = if case.has("transposed") { case.extents()? } else { [1, case.elements()] };
    let race = move |bench: &Bench| {
        let host = data::random::<T>(rows * cols)?;
        let x = bench.stream.upload(&host)?;
        let check = |y: &[T]| {
            data::check_close(y, |i| {
                let value = reference(host[i % cols * rows + i / cols].widen());
                (value, data::tolerance::<T>(value, 0.0))
            })
        };
        let launch = |y: &mut Buffer<T>| {
            ours(&bench.stream, x.view([cols, rows])?.t(), y.view_mut([rows, cols])?)
        };
        bench.race_op(rows * cols, launch, &check)?.copy().torch().run()
    };
    // Left to itself, PyTorch would give the output its input's strides.
    let program = Program::new(format!("{call}, out=x.new_empty({rows}, {cols}))"), &[Mode::Eager]);
    Ok(Plan::new(2 * rows * cols * size_of::<T>(), race)
        .torch(program.input::<T>("x", [cols, rows])))
}
