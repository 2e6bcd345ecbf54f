//! `softmax-backward`, `layernorm-backward` and `rmsnorm-backward`, each `/type/ROWSxCOLS`.

use anyhow::Result;
use rayon::prelude::*;
use tilekit::ops::*;
use tilekit::{Buffer, Float, Launch, bf16, f16};

use super::{Family, Op};
use crate::case::Case;
use crate::data::{self, Number};
use crate::peers::torch::{Mode, Program};
use crate::plan::Plan;
use crate::race::{Bench, side};
use crate::results::Measured;

pub const FAMILY: Family = Family {
    ops: &[
        Op { name: "softmax-backward", options: &[], plan: typed!(softmax, f32 | f16 | bf16) },
        Op { name: "layernorm-backward", options: &[], plan: typed!(norm, f32 | f16 | bf16) },
        Op { name: "rmsnorm-backward", options: &[], plan: typed!(norm, f32 | f16 | bf16) },
    ],
    cases: &[(
        "backward",
        &[
            "layernorm-backward/bf16/65536x4096",
            "rmsnorm-backward/bf16/262144x1024",
            "rmsnorm-backward/bf16/8192x32768",
            "softmax-backward/bf16/65536x4096",
        ],
    )],
};

fn softmax<T: Number + Float>(case: &Case) -> Result<Plan> {
    let shape @ [_, cols] = case.extents()?;
    let program = Program::new("torch._softmax_backward_data(dy, y, -1, y.dtype)", &[Mode::Eager]);
    let race = move |bench: &Bench| {
        let (stream, len) = (&bench.stream, shape[0] * cols);
        let (of_y, of_dy) = (data::random::<T>(len)?, data::random::<T>(len)?);
        let (y, dy) = (stream.upload(&of_y)?, stream.upload(&of_dy)?);
        let launch = |dx: &mut Buffer<T>| {
            let args =
                SoftmaxBackwardArgs::new(y.view(shape)?, dy.view(shape)?, dx.view_mut(shape)?);
            SoftmaxBackward::launch(stream, args)
        };
        let check = |dx: &[T]| {
            let total =
                |(y, dy): (&[T], &[T])| y.iter().zip(dy).map(|(a, b)| a.widen() * b.widen()).sum();
            let totals: Vec<f64> =
                of_y.par_chunks(cols).zip(of_dy.par_chunks(cols)).map(total).collect();
            data::check_close(dx, |i| {
                let due = of_y[i].widen() * (of_dy[i].widen() - totals[i / cols]);
                (due, data::tolerance::<T>(due, cols as f64))
            })
        };
        bench.race_op(len, launch, &check)?.copy().torch().run()
    };
    let plan = Plan::new(3 * case.elements() * size_of::<T>(), race);
    Ok(plan.torch(program.input::<T>("y", shape).input::<T>("dy", shape)))
}

fn norm<T: Number + Float<Wide = f32>>(case: &Case) -> Result<Plan> {
    let (shape @ [rows, cols], is_centred) = (case.extents()?, case.op == "layernorm-backward");
    let expression = match is_centred {
        true => format!(
            "aten.native_layer_norm_backward(dy, x, [{cols}], mean, scale, w, w, [True] * 3)"
        ),
        false => format!("aten._fused_rms_norm_backward(dy, x, [{cols}], scale, w, [True] * 2)"),
    };
    let program =
        Program::new(expression, &[Mode::Eager]).input::<T>("x", shape).input::<T>("dy", shape);
    let program = program
        .input::<T>("w", [cols])
        .input::<f32>("mean", [rows, 1])
        .input::<f32>("scale", [rows, 1]);
    let bytes =
        (3 * rows + 1) * cols * size_of::<T>() + (1 + usize::from(is_centred)) * (rows + cols) * 4;
    Ok(Plan::new(bytes, move |bench| race_norm::<T>(bench, shape, is_centred)).torch(program))
}

fn race_norm<T: Number + Float<Wide = f32>>(
    bench: &Bench,
    shape @ [rows, cols]: [usize; 2],
    is_centred: bool,
) -> Result<Measured> {
    let (stream, len) = (&bench.stream, rows * cols);
    let (of_x, of_dy, of_w) =
        (data::random::<T>(len)?, data::random::<T>(len)?, data::random::<T>(cols)?);
    let (x, dy, w) = (stream.upload(&of_x)?, stream.upload(&of_dy)?, stream.upload(&of_w)?);
    let (x, dy) = (x.view(shape)?, dy.view(shape)?);
    let (mut mean, mut scale, mut y) =
        (stream.zeros(rows)?, stream.scratch(rows)?, stream.scratch(len)?);
    match is_centred {
        true => LayerNorm::launch(
            stream,
            LayerNormArgs::new(x, y.view_mut(shape)?).mean(&mut mean).inverse_deviation(&mut scale),
        ),
        false => {
            RmsNorm::launch(stream, RmsNormArgs::new(x, y.view_mut(shape)?).inverse_rms(&mut scale))
        }
    }?;
    let launch = |(dx, sums): &mut (Buffer<T>, Buffer<f32>)| {
        let (dx, (d_weight, d_bias)) = (dx.view_mut(shape)?, sums.as_slice_mut().split_at(cols)?);
        if is_centred {
            let args = LayerNormBackwardArgs::new(x, &mean, &scale, dy, dx).bias_gradient(d_bias);
            return LayerNormBackward::launch(stream, args.weight(&w).weight_gradient(d_weight));
        }
        RmsNormBackward::launch(
            stream,
            RmsNormBackwardArgs::new(x, &scale, dy, dx).weight(&w).weight_gradient(d_weight),
        )
    };
    let check = |(dx, sums): &mut (Buffer<T>, Buffer<f32>)| {
        let (mean, scale) = (stream.download(&mean)?, stream.download(&scale)?);
        let normal =
            |i: usize| (of_x[i].widen() - f64::from(mean[i / cols])) * f64::from(scale[i / cols]);
        let weighted = |i: usize| of_dy[i].widen() * of_w[i % cols].widen();
        let average = |row: usize, term: &dyn Fn(usize) -> f64| {
            (row * cols..).take(cols).map(term).sum::<f64>() / cols as f64
        };
        let of_row = |row| {
            [
                average(row, &weighted) * f64::from(u8::from(is_centred)),
                average(row, &|i| weighted(i) * normal(i)),
            ]
        };
        let means: Vec<_> = (0..rows).into_par_iter().map(of_row).collect();
        data::check_close(&stream.download(&*dx)?, |i| {
            let ([shift, slope], scale) = (means[i / cols], f64::from(scale[i / cols]));
            let due = (weighted(i) - shift - normal(i) * slope) * scale;
            (due, data::tolerance::<T>(due, 16.0 * scale * (1.0 + scale)))
        })?;
        let peak = scale.iter().copied().fold(1.0, f32::max);
        data::check_close(&stream.download(&*sums)?, |at| {
            let terms = (at % cols..len)
                .step_by(cols)
                .map(|i| of_dy[i].widen() * if at < cols { normal(i) } else { 1.0 });
            let due = terms.sum();
            (
                due,
                data::tolerance::<f32>(
                    due,
                    8.0 * rows as f64 + f64::from(peak) * (rows as f64).sqrt(),
                ),
            )
        })
    };
    let outputs = (bench.poisoned(len)?, bench.poisoned((1 + usize::from(is_centred)) * cols)?);
    let sample = |outputs: &mut _| bench.time_launch(&mut || launch(outputs));
    bench.race(side(outputs, sample, check)).copy().torch().run()
}
