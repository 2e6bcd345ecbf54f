//! `Attention` at edge values, at large sizes and with bad arguments.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::attention::{Drawn, attention, is_due};
use crate::harness::*;

/// A key near the end, which a causal mask or a bias hides from some queries.
fn spoiled_keys(queries: usize, keys: usize) -> Vec<Drawn> {
    let both_masks = |(value, both)| {
        let base = Drawn {
            spoiled: Some((keys - 1 - queries / 3, value, both)),
            ..Drawn::plain(queries, keys, 8)
        };
        [
            Drawn { causal: Some(Causal::BottomRight), ..base.clone() },
            Drawn { bias: Some(([1, 1, queries, keys], f64::NEG_INFINITY)), ..base },
        ]
    };
    [(f64::NAN, true), (f64::NAN, false), (f64::INFINITY, false)].map(both_masks).concat()
}

fn what_a_masked_key_holds_never_reaches_the_output<T: Float>() {
    in_turn(with_any_variants(), &spoiled_keys(5, 9), attention::<T>);
}
for_types!(what_a_masked_key_holds_never_reaches_the_output: f32 f16 bf16);

#[test]
fn nor_does_it_when_the_keys_are_split() {
    let is_due = |variant: Variant, _: &DeviceInfo| variant.is_portable();
    in_turn(Property::new().variants_due(is_due), &spoiled_keys(2, 512)[2..3], attention::<f16>);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_nor_does_it_in_a_split_of_many_keys() {
    let property = Property::new().variants_due(is_due::<bf16>).on([gpu()]);
    in_turn(property, &spoiled_keys(5, 1300), attention::<bf16>);
}

fn scores_may_be_far_apart<T: Float>() {
    let steep = |scale| Drawn { scale: Some(scale), ..Drawn::plain(9, 270, 16) };
    in_turn(with_any_variants(), &[steep(3.0), steep(40.0)], attention::<T>);
}
for_types!(scores_may_be_far_apart: f32 f16 bf16);

/// One head of size 1, whose queries are all `q`, and whose values count from 1.
fn by_hand<T: Float>(
    q: f64,
    k: &[f64],
    expected: &[f64],
    options: impl for<'a> Fn(AttentionArgs<'a, T>, View<'a, T>) -> AttentionArgs<'a, T>,
    bias: f64,
) {
    with_any_variants().example(|case| {
        let mut column = |name, values: Vec<f64>| {
            let shape = packed([1, 1, values.len(), 1]);
            case.input::<T>(
                name,
                shape,
                Values::given(Vec::from_iter(values.into_iter().map(float))),
            )
        };
        let (q, bias) = (column("q", vec![q; expected.len()]), column("bias", vec![bias; k.len()]));
        let (v, k) =
            (column("v", (1..=k.len()).map(|i| i as f64).collect()), column("k", k.into()));
        let shape = packed([1, 1, expected.len(), 1]);
        let out = case.output::<T>("out", shape, |at| Real::from(expected[at[2]]) * 1.0);
        case.launch::<Attention<T>>(|on| {
            let args = AttentionArgs::new(on.view(&q), on.view(&k), on.view(&v), on.view_mut(&out));
            options(args, on.view(&bias).t())
        })
    });
}

fn values_that_are_worked_out_by_hand<T: Float>() {
    by_hand::<T>(0.0, &[0.0; 5], &[1.0, 1.5], |args, _| args.causal(Causal::TopLeft), 0.0);
    by_hand::<T>(0.0, &[0.0; 5], &[2.5, 3.0], |args, _| args.causal(Causal::BottomRight), 0.0);
    // Queries that see no key.
    by_hand::<T>(0.0, &[0.0; 2], &[0.0, 1.0, 1.5], |args, _| args.causal(Causal::BottomRight), 0.0);
    by_hand::<T>(1.0, &[], &[0.0], |args, _| args, 0.0);
    by_hand::<T>(1.0, &[1.0; 3], &[0.0], |args, bias| args.bias(bias), f64::NEG_INFINITY);
    // The least finite bias is no mask.
    let least = T::min_value().to_f64().unwrap();
    by_hand::<T>(0.0, &[1.0; 3], &[2.0], |args, bias| args.bias(bias), least);
    by_hand::<T>(0.0, &[1.0; 3], &[2.0], |args, bias| args.bias(bias), -least);
    // Scores of billions, of either sign.
    by_hand::<T>(60000.0, &[59000.0, 61000.0, 1.0], &[2.0], |args, _| args, 0.0);
    by_hand::<T>(-60000.0, &[61000.0, 60000.0, 59000.0], &[3.0], |args, _| args, 0.0);
    by_hand::<T>(1.0, &[1.0, f64::NAN], &[f64::NAN], |args, _| args, 0.0);
}
for_types!(values_that_are_worked_out_by_hand: f32 f16 bf16);

/// One query of 1 against `scores`, each key repeated so many times, with a bias of 0 or none.
fn weighed<T: Float>(keys: &[(f64, f64, usize)], expected: f64, log: Option<f64>) {
    let column = |part: fn(&(f64, f64, usize)) -> f64| {
        Vec::from_iter(keys.iter().flat_map(|key| vec![float::<T>(part(key)); key.2]))
    };
    let (scores, values) = (column(|key| key.0), column(|key| key.1));
    for has_bias in [false, true] {
        with_any_variants().example(|case| {
            let mut input = |name, values: &[T]| {
                case.input(name, packed([1, 1, values.len(), 1]), Values::given(values))
            };
            let (q, k, v) = (input("q", &[T::one()]), input("k", &scores), input("v", &values));
            let bias = input("bias", &vec![T::zero(); scores.len()]);
            // Each weight is rounded to `T`.
            let slack = expected.abs() * (T::epsilon().to_f64().unwrap() + 1e-5);
            let out =
                case.output::<T>("out", packed([1; 4]), |_| Real::from(expected).within(slack));
            let log = log.map(|log| {
                case.output::<f32>("log", packed([1; 3]), |_| {
                    Real::from(log).within(log.abs().min(f64::MAX) * 1e-6)
                })
            });
            case.launch::<Attention<T>>(|on| {
                let args =
                    AttentionArgs::new(on.view(&q), on.view(&k), on.view(&v), on.view_mut(&out));
                let args = log.iter().fold(args, |args, log| args.log_sum_exp(on.view_mut(log)));
                if has_bias { args.bias(on.view(&bias).t()) } else { args }
            })
        });
    }
}

fn the_lowest_scores_and_the_largest_values_count<T: Float>() {
    let [low, lower, large] = [-2.6e38, -3e38, 3e38].map(|it| float::<T>(it).to_f64().unwrap());
    // So many copies are split.
    for copies in [1, 300] {
        weighed::<T>(&[(lower, 1.0, copies), (lower, 3.0, copies)], 2.0, Some(lower));
        weighed::<T>(&[(low, 1.0, copies), (lower, 3.0, copies)], 1.0, Some(low));
        weighed::<T>(&[(0.0, large, copies), (1.0, large, copies)], large, None);
    }
}
for_types!(the_lowest_scores_and_the_largest_values_count: f32 bf16);

/// Their own rounding takes their weights out of range, wherever a warp or a step sees no other key.
fn very_low_scores_beside_ordinary_ones_count_for_nothing<T: Float>() {
    for low in [-2.5e9, -3.1e10, -1.7e11, -6e12] {
        weighed::<T>(&[(low, 9.0, 1), (0.0, 3.0, 16)], 3.0, None);
        weighed::<T>(&[(0.0, 3.0, 5), (low, 9.0, 128)], 3.0, None);
    }
}
for_types!(very_low_scores_beside_ordinary_ones_count_for_nothing: f32 bf16);

fn a_score_of_minus_infinity_masks<T: Float>() {
    for copies in [1, 300] {
        let none = f64::NEG_INFINITY;
        weighed::<T>(&[(none, 1.0, copies), (none, 3.0, copies)], 0.0, None);
        weighed::<T>(&[(none, 1.0, copies), (-9.0, 3.0, copies)], 3.0, None);
    }
}
for_types!(a_score_of_minus_infinity_masks: f32 f16 bf16);

#[test]
fn faint_keys_count_behind_a_loud_one() {
    for copies in [1, 2000] {
        let faint = copies as f64 * (-18f64).exp();
        let (loud, rest) = ((0.0, 0.0, 1), (-18.0, 60000.0, copies));
        weighed::<f16>(&[loud, rest], 60000.0 * faint / (1.0 + faint), None);
        weighed::<f16>(&[rest, loud], 60000.0 * faint / (1.0 + faint), None);
    }
}

#[test]
fn mismatches_are_refused_with_both_shapes() {
    let zeros = vec![0.0f32; 4096];
    let view = |shape: &[usize]| zeros[..shape.iter().product()].view(shape).unwrap();
    let run = |q: &[usize], k: &[usize], v: &[usize], out: &[usize], option: &str| {
        let (mut output, mut log) = (vec![0.0f32; out.iter().product()], [0.0f32; 3]);
        let args = AttentionArgs::new(view(q), view(k), view(v), output.view_mut(out)?);
        Attention::run(match option {
            "bias" => args.bias(view(&[3, 4])),
            "lens" => args.key_lens(&[1u32, 1]),
            "log" => args.log_sum_exp(log.view_mut([3])?),
            "scale" => args.scale(1e300),
            _ => args,
        })
    };
    let (q, k) = (&[1, 4, 3, 8][..], &[1, 2, 5, 8][..]);
    run(q, k, k, q, "").unwrap();
    run(&[0, 4, 3, 8], &[0, 2, 5, 8], &[0, 2, 5, 8], &[0, 4, 3, 8], "").unwrap();
    run(q, k, &[1, 2, 5, 0], &[1, 4, 3, 0], "").unwrap();
    assert_says(run(&[3, 8], k, k, q, ""), &["Attention", "`q` is [3, 8]", "[batch, heads"]);
    assert_says(run(q, &[1, 2, 5, 9], k, q, ""), &["`k` is [1, 2, 5, 9]", "[1, 4, 3, 8]"]);
    assert_says(run(q, &[1, 3, 5, 8], k, q, ""), &["`k` is [1, 3, 5, 8]", "must divide"]);
    assert_says(run(q, &[1, 0, 5, 8], k, q, ""), &["`k` is [1, 0, 5, 8]", "must divide"]);
    assert_says(run(q, k, &[1, 2, 6, 8], q, ""), &["`v` is [1, 2, 6, 8]", "[1, 2, 5, 8]"]);
    assert_says(run(q, k, k, k, ""), &["`out` is [1, 2, 5, 8]", "must be [1, 4, 3, 8]"]);
    assert_says(run(&[1, 1, 1, 257], k, k, q, ""), &["`q`", "at most 256"]);
    assert_says(run(q, k, k, q, "bias"), &["`bias` is [3, 4]", "[1, 4, 3, 5]"]);
    assert_says(run(q, k, k, q, "lens"), &["`key_lens` has 2 elements"]);
    assert_says(run(q, k, k, q, "log"), &["`log_sum_exp` is [3]", "[1, 4, 3]"]);
    assert_says(run(q, k, k, q, "scale"), &["`scale`", "±1e30"]);
    let (one, mut out) = (view(&[1, 1, 1, 1]), [0.0f32]);
    let long = one.broadcast([1, 1, 1 << 40, 1]).unwrap();
    assert_says(
        Attention::run(AttentionArgs::new(one, long, long, out.view_mut([1; 4]).unwrap())),
        &["`k`", "2²⁹"],
    );
    let (wide, mut out) = ([0.0f64].view([1; 4]).unwrap(), [0.0f64]);
    assert_says(
        Attention::run(AttentionArgs::new(wide, wide, wide, out.view_mut([1; 4]).unwrap())),
        &["of f64"],
    );
}

/// At sizes where a block takes several tasks, a reference by elements would be slow. Here a query
/// weighs alike the keys of its own class, one of 7, and gives next to nothing to the rest.
fn large([batch, heads, len, width]: [usize; 4], causal: bool) -> Result<()> {
    let (stream, shape) = (gpu().stream()?, [batch, heads, len, width]);
    let upload = |element: &dyn Fn(usize, usize, usize) -> f32| {
        let all = (0..batch * heads * len * width)
            .map(|i| element(i / width / len, i / width % len, i % width));
        stream.upload(&Vec::from_iter(all.map(f16::from_f32)))
    };
    let classes = upload(&|head, row, col| f32::from((head + row) % 7 == (width - 1 - col)))?;
    let value = |head: usize, row: usize, col: usize| ((head + row / 5 + col) % 11) as f32;
    let (v, mut out) = (upload(&value)?, stream.zeros::<f16>(classes.len())?);
    let (classes, v) = (classes.view(shape)?, v.view(shape)?);
    fn masked(args: AttentionArgs<'_, f16>, causal: bool) -> AttentionArgs<'_, f16> {
        if causal { args.causal(Causal::TopLeft) } else { args }.scale(40.0)
    }
    let args = masked(AttentionArgs::new(classes, classes, v, out.view_mut(shape)?), causal);
    for variant in Attention::variants(stream.device(), &args)? {
        Fill::launch(&stream, FillArgs::new(f16::NAN, &mut out))?;
        let args = masked(AttentionArgs::new(classes, classes, v, out.view_mut(shape)?), causal);
        Attention::launch_variant(&stream, args, variant)?;
        for (head, found) in stream.download(&out)?.chunks(len * width).enumerate() {
            for (class, col) in (0..7.min(len)).flat_map(|class| [(class, 0), (class, width - 1)]) {
                let rows = || (class..len).step_by(7);
                let mean =
                    rows().map(|row| value(head, row, col)).sum::<f32>() / rows().len() as f32;
                let mut sum = 0.0;
                for (row, count) in rows().zip(1u16..) {
                    sum += value(head, row, col);
                    let (due, found) = (
                        if causal { sum / f32::from(count) } else { mean },
                        found[row * width + col],
                    );
                    let is_right = (found.to_f32() - due).abs() <= due * 1e-3 + 1e-6;
                    assert!(
                        is_right,
                        "{found}, not {due}, in head {head}, row {row} of {shape:?} by {variant}"
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_long_sequences_and_a_batch_of_65536() -> Result<()> {
    for (width, causal) in
        [(32, false), (32, true), (64, false), (64, true), (128, false), (128, true)]
    {
        large([1, 6, 4099, width], causal)?;
    }
    large([65536, 1, 3, 8], true)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_sanitized_blocks_that_take_several_tasks() -> Result<()> {
    large([1, 132, 500, 32], true)?;
    large([1, 132, 380, 64], true)?;
    large([1, 70, 380, 128], true)
}

/// So many heads take more than two warpgroups, and give a block empty tasks between others. The
/// variant `portable` stands for the formula, to which other tests hold it.
#[test]
#[ignore = "needs an sm_90 card"]
fn gpu_cuda_sm90_many_heads_with_every_option_agree_with_the_portable_kernel() -> Result<()> {
    let stream = gpu().stream()?;
    let noise = |len: usize, seed: usize| {
        let at = |i: usize| ((i + seed).pow(2) % 1009) as f32 / 252.0 - 2.0;
        stream.upload(&Vec::from_iter((0..len).map(at).map(bf16::from_f32)))
    };
    let lens = stream.upload(&Vec::from_iter((0..33u32).map(|i| i % 3 * (7 * i + 11))))?;
    for (width, has_bias) in [24, 64, 128].into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let queries = if width < 64 { 500 } else { 370 };
        let (q_shape, k_shape) = ([33, 4, queries, width], [33, 2, 450, width]);
        let (q, bias) = (noise(q_shape.iter().product(), 1)?, noise(queries * 450, 2)?);
        let (k, v) = (noise(k_shape.iter().product(), 3)?, noise(k_shape.iter().product(), 400)?);
        let (mut out, mut log) = (stream.zeros::<bf16>(q.len())?, stream.zeros(q.len() / width)?);
        let mut results = |variant: Variant| -> Result<Vec<f32>> {
            let mut args = AttentionArgs::new(
                q.view(q_shape)?,
                k.view(k_shape)?,
                v.view(k_shape)?,
                out.view_mut(q_shape)?,
            );
            args = args
                .causal(Causal::BottomRight)
                .key_lens(&lens)
                .log_sum_exp(log.view_mut(&q_shape[..3])?);
            args = if has_bias { args.bias(bias.view([queries, 450])?) } else { args };
            Attention::launch_variant(&stream, args, variant)?;
            Ok(stream
                .download(&out)?
                .into_iter()
                .map(f32::from)
                .chain(stream.download(&log)?)
                .collect())
        };
        let (found, due) =
            (results(Variant::specialized("hopper"))?, results(Variant::portable("portable"))?);
        // On each side the weights and the result are rounded, and the values are up to 2.
        let differs =
            |(a, b): (&f32, &f32)| !(a == b || (a - b).abs() <= 4.0 * bf16::EPSILON.to_f32());
        assert_eq!(
            found.iter().zip(&due).position(differs),
            None,
            "at a width of {width}, bias {has_bias}"
        );
    }
    Ok(())
}

#[test]
fn the_mean_of_the_largest_values_is_finite() -> Result<()> {
    let on_the_cpu = (1..=130).map(|keys| (Device::open("cpu").unwrap(), keys));
    for (device, keys) in on_the_cpu.chain(devices().iter().map(|it| (it.clone(), 130))) {
        let (zeros, v, mut out) = (vec![0.0; keys], vec![f32::MAX; keys], [0.0f32]);
        let (one, all) = ([1; 4], [1, 1, keys, 1]);
        let args = AttentionArgs::new(
            [0.0].view(one)?,
            zeros.view(all)?,
            v.view(all)?,
            out.view_mut(one)?,
        );
        Attention::run_on(&device, args)?;
        assert!(
            (0.99999..=1.0).contains(&(out[0] / f32::MAX)),
            "{keys} keys give {out:?} on {device}"
        );
    }
    Ok(())
}
