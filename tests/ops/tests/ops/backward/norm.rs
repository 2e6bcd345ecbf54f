//! `LayerNormBackward` and `RmsNormBackward`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::harness::*;
use crate::norm::cases::{Lie, RowCase, row_cases};

const EPSILON: f64 = 0.0009765625;

/// The mean, or 0, and what the centred row is multiplied by.
fn statistics(x: &[f64], is_centred: bool) -> [f64; 2] {
    let mean = if is_centred { x.iter().sum::<f64>() / x.len() as f64 } else { 0.0 };
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
    [mean, (variance + EPSILON).sqrt().recip()]
}

/// `dx`, and the row's terms of the weight's gradient.
fn gradients(x: &[Real], dy: &[Real], weight: &[Real], is_centred: bool) -> [Vec<Real>; 2] {
    let [mean, scale] = statistics(&Vec::from_iter(x.iter().map(|it| it.value())), is_centred);
    let cols = || 0..x.len();
    let average = |term: &dyn Fn(usize) -> Real| cols().map(term).sum::<Real>() / x.len() as f64;
    let centred = |col: usize| (x[col] - mean) * scale;
    let [rest, shift] = match is_centred {
        true => [average(&centred), average(&|col| dy[col] * weight[col])],
        false => Default::default(),
    };
    let normal = |col| centred(col) - rest;
    let slope = average(&|col| dy[col] * weight[col] * normal(col));
    let dx = cols().map(|col| (dy[col] * weight[col] - shift - normal(col) * slope) * scale);
    [dx.collect(), cols().map(|col| dy[col] * normal(col)).collect()]
}

#[test]
fn the_reference_is_the_gradient() {
    let [x, dy, weight] = [1.0, 20.0, 40.0].map(|seed| scattered(7, seed));
    for is_centred in [false, true] {
        let loss = |x: &[f64], weight: &[f64]| {
            let [mean, scale] = statistics(x, is_centred);
            dot(&Vec::from_iter(x.iter().zip(weight).map(|(x, w)| (x - mean) * scale * w)), &dy)
        };
        let [dx, d_weight] = gradients(&reals(&x), &reals(&dy), &reals(&weight), is_centred);
        assert_is_gradient(&dx, &x, |x| loss(x, &weight));
        assert_is_gradient(&d_weight, &weight, |weight| loss(&x, weight));
    }
}

/// The options are a weight, its gradient, the bias's, a residual, and that in place.
fn norm<T: Float>(case: &mut Case<'_>, drawn: &RowCase, is_centred: bool) -> Outcome {
    let (axis, cols) = (drawn.axis, drawn.shape[drawn.axis]);
    let x = case.input::<T>("x", drawn.placement(), Values::within(-3.0..=9.0));
    let dy = case.input::<T>("dy", drawn.placement(), Values::within(-1.0..=1.0));
    let of_cols =
        || if drawn.lie == Lie::Aligned { packed([cols]).offset(0) } else { packed([cols]) };
    let weight =
        drawn.has(0).then(|| case.input::<T>("weight", of_cols(), Values::within(-2.0..=2.0)));
    let residual = drawn
        .has(3)
        .then(|| case.input::<T>("residual", drawn.placement(), Values::within(-1.0..=1.0)));
    let weights =
        Vec::from_iter((0..cols).map(|col| weight.as_ref().map_or(1.0.into(), |it| it.at([col]))));

    let pairs = Array::from_fn(&drawn.shape, |at| [x.at(at), dy.at(at)]);
    let part = |row: &[[Real; 2]], i: usize| Vec::from_iter(row.iter().map(|it| it[i]));
    let results = pairs.map_lanes(axis, |row| {
        let [dx, terms] = gradients(&part(row, 0), &part(row, 1), &weights, is_centred);
        (0..cols).map(|col| (col, [dx[col], terms[col], row[col][1]])).collect()
    });
    let saved = x.reduce_lanes(axis, |row| {
        statistics(&Vec::from_iter(row.iter().map(|&it| wide(it))), is_centred)
    });
    let [mean, scale] = [("mean", 0), ("scale", 1)].map(|(name, i)| {
        let values = Vec::from_iter(saved.as_slice().iter().map(|it| float::<T::Wide>(it[i])));
        case.input(name, packed([values.len()]).offset(0), Values::given(values))
    });
    let total =
        |at: &[usize]| results[at].1[0] + residual.as_ref().map_or(0.0.into(), |it| it.at(at));
    let dx = match &residual {
        Some(old) if drawn.has(4) => case.in_place::<T>("dx", drawn.placement(), old, total),
        _ => case.output::<T>("dx", drawn.placement(), total),
    };
    let mut columns = vec![Vec::new(); cols];
    results.as_slice().iter().for_each(|(col, all)| columns[*col].push(*all));
    let [d_weight, d_bias] = [("d_weight", 1), ("d_bias", 2)].map(|(name, i)| {
        let sum = |at: &[usize]| columns[at[0]].iter().map(|it| it[i]).sum::<Real>();
        (drawn.has(i as u8) && (is_centred || i == 1))
            .then(|| case.output::<T::Wide>(name, packed([cols]), sum))
    });
    macro_rules! with_options {
        ($args:expr, $on:ident) => {{
            let args = weight.iter().fold($args.axis(axis), |args, it| args.weight($on.slice(it)));
            let args =
                d_weight.iter().fold(args, |args, it| args.weight_gradient($on.slice_mut(it)));
            match &residual {
                Some(_) if drawn.has(4) => args.accumulate(),
                Some(residual) => args.residual($on.view(residual)),
                None => args,
            }
        }};
    }
    if !is_centred {
        return case.launch::<RmsNormBackward<T>>(|on| {
            let (x, dy, dx) = (on.view(&x), on.view(&dy), on.view_mut(&dx));
            with_options!(RmsNormBackwardArgs::new(x, on.slice(&scale), dy, dx), on)
        });
    }
    case.launch::<LayerNormBackward<T>>(|on| {
        let (x, dy, dx) = (on.view(&x), on.view(&dy), on.view_mut(&dx));
        let args = LayerNormBackwardArgs::new(x, on.slice(&mean), on.slice(&scale), dy, dx);
        d_bias.iter().fold(with_options!(args, on), |args, it| args.bias_gradient(on.slice_mut(it)))
    })
}

for_types!(they_match_their_reference: f32 f64 f16 bf16);
fn they_match_their_reference<T: Float>() {
    let cases =
        row_cases::<T>().prop_filter("rows of none have no statistics", |it| it.shape[it.axis] > 0);
    with_any_variants().cases(12).check(cases, |case, drawn| norm::<T>(case, &drawn, drawn.has(5)));
}

for_types!(sanitized_every_variant_matches_it: f32 f64 bf16);
fn sanitized_every_variant_matches_it<T: Float>() {
    let long = 20_000 / size_of::<T>();
    let cases = [
        RowCase::new(2100, 16, Lie::Aligned, u8::MAX),
        RowCase::new(70, 203, Lie::Packed, u8::MAX),
        RowCase::new(0, 5, Lie::Packed, 6),
        RowCase::new(5, long, Lie::Aligned, 15),
        RowCase::new(3, long + 3, Lie::Packed, u8::MAX),
    ];
    let is_due = |variant: Variant, device: &DeviceInfo| match variant.name() {
        "cluster" => runs_hopper::<f16>(device),
        "streamed" => true,
        _ => device.id != "cpu",
    };
    for is_centred in [false, true] {
        let test = |case: &mut Case<'_>, drawn: &RowCase| norm::<T>(case, drawn, is_centred);
        in_turn(Property::new().variants_due(is_due), &cases, test);
    }
}

#[test]
fn a_weight_that_is_not_1_reaches_the_mean() -> Result<()> {
    for device in devices() {
        let (mut dx, mut d_weight, scale) = ([0.0; 2], [0.0; 2], [12.5f32.sqrt().recip()]);
        let args = RmsNormBackwardArgs::new(&[3.0f32, 4.0], &scale, &[1.0; 2], &mut dx);
        RmsNormBackward::run_on(device, args.weight(&[2.0, 1.0]).weight_gradient(&mut d_weight))?;
        assert_near(&[dx, d_weight].concat(), &[0.226274, -0.169706, 0.848528, 1.131371]);
    }
    Ok(())
}

/// The mean is 2²⁴ + 1, which is saved as 2²⁴.
#[test]
fn a_large_mean_costs_no_digits() -> Result<()> {
    for device in devices() {
        let (x, mut dx, mut d_weight) = ([16_777_216.0f32, 16_777_218.0], [9.0; 2], [0.0; 2]);
        let args = LayerNormBackwardArgs::new(&x, &x[..1], &[1.0], &[5.0, 7.0], &mut dx);
        LayerNormBackward::run_on(device, args.weight_gradient(&mut d_weight))?;
        assert_eq!((dx, d_weight), ([0.0; 2], [-5.0, 7.0]));
    }
    Ok(())
}

#[test]
fn no_address_changes_a_bit() -> Result<()> {
    let shape @ [rows, cols] = [90, 200];
    let values = Vec::from_iter(scattered(2 * rows * cols, 0.0).into_iter().map(|it| it as f32));
    for device in devices() {
        let stream = device.stream()?;
        let at = |offset: usize| -> Result<_> {
            let all = stream.upload(&[&vec![0.0; offset][..], &values].concat())?;
            let part = |first: usize, len: usize| all.slice(offset + first..offset + first + len);
            let (x, dy) =
                (part(0, rows * cols)?.view(shape)?, part(rows * cols, rows * cols)?.view(shape)?);
            let (mut dx, mut d_weight) = (stream.zeros(rows * cols)?, stream.zeros(cols)?);
            let args = LayerNormBackwardArgs::new(
                x,
                part(0, rows)?,
                part(400, rows)?,
                dy,
                dx.view_mut(shape)?,
            );
            LayerNormBackward::launch(
                &stream,
                args.weight(part(800, cols)?).weight_gradient(&mut d_weight),
            )?;
            Ok([stream.download(&dx)?, stream.download(&d_weight)?])
        };
        assert!(at(0)? == at(1)?, "on {device}");
    }
    Ok(())
}

#[test]
fn mismatches_are_refused_by_name() {
    let run = |[scale, dy, dx, d_weight]: [usize; 4]| {
        let (zeros, mut outputs) = ([0.0f32; 4], [[0.0f32; 4]; 2]);
        let [first, second] = &mut outputs;
        let args =
            RmsNormBackwardArgs::new(&zeros[..3], &zeros[..scale], &zeros[..dy], &mut first[..dx]);
        RmsNormBackward::run(args.weight_gradient(&mut second[..d_weight]))
    };
    assert_says(run([2, 3, 3, 3]), &["`inverse_rms` has 2", "1 rows"]);
    assert_says(run([1, 4, 3, 3]), &["`dy` is [4]", "[3]"]);
    assert_says(run([1, 3, 4, 3]), &["`dx` is [4]", "[3]"]);
    assert_says(run([1, 3, 3, 4]), &["`weight_gradient` has 4", "3 columns"]);
}
