//! `LayerNorm` and `RmsNorm`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;
use crate::norm::cases::*;

const EPSILON: f64 = 0.0009765625;

fn mean(row: &[Real]) -> Real {
    row.iter().sum::<Real>() / row.len() as f64
}

fn inverse_root(row: &[Real], centre: Real) -> Real {
    (mean(&Vec::from_iter(row.iter().map(|&x| (x - centre) * (x - centre)))) + EPSILON).rsqrt()
}

fn per_column<T: Float>(
    case: &mut Case<'_>,
    name: &str,
    drawn: &RowCase,
    option: u8,
) -> Option<Input<T>> {
    drawn.has(option).then(|| {
        case.input::<T>(name, packed([drawn.shape[drawn.axis]]), Values::within(-2.0..=2.0))
    })
}

fn or<T: Float>(input: &Option<Input<T>>, col: usize, absent: f64) -> Real {
    input.as_ref().map_or(absent.into(), |input| input.at([col]))
}

fn layer_norm<T: Float + Exact>(case: &mut Case<'_>, drawn: RowCase) -> Outcome {
    let inputs = RowInputs::<T>::new(case, &drawn, Values::within(-3.0..=9.0));
    let (weight, bias) =
        (per_column::<T>(case, "weight", &drawn, 2), per_column::<T>(case, "bias", &drawn, 3));
    let results = inputs.values.map_lanes(drawn.axis, |row| {
        let (mean, scale) = (mean(row), inverse_root(row, mean(row)));
        (0..row.len())
            .map(|col| (row[col] - mean) * scale * or(&weight, col, 1.0) + or(&bias, col, 0.0))
            .collect()
    });
    let y = case.output::<T>("y", drawn.placement(), |at| results[at]);
    let means = inputs.values.reduce_lanes(drawn.axis, mean);
    let scales = inputs.values.reduce_lanes(drawn.axis, |row| inverse_root(row, mean(row)));
    let saved = drawn.has(4).then(|| {
        [("mean", &means), ("scale", &scales)].map(|(name, it)| statistic::<T>(case, name, it))
    });
    case.launch::<LayerNorm<T>>(|on| {
        let args = LayerNormArgs::new(on.view(&inputs.x), on.view_mut(&y)).epsilon(EPSILON);
        let mut args = with_row_options!(args, on, drawn, inputs);
        if let Some(weight) = &weight {
            args = args.weight(on.slice(weight));
        }
        if let Some(bias) = &bias {
            args = args.bias(on.slice(bias));
        }
        if let Some([means, scales]) = &saved {
            args = args.mean(on.slice_mut(means)).inverse_deviation(on.slice_mut(scales));
        }
        args
    })
}

fn rms_norm<T: Float + Exact>(case: &mut Case<'_>, drawn: RowCase) -> Outcome {
    let inputs = RowInputs::<T>::new(case, &drawn, Values::within(-9.0..=9.0));
    let weight = per_column::<T>(case, "weight", &drawn, 2);
    let results = inputs.values.map_lanes(drawn.axis, |row| {
        let scale = inverse_root(row, Real::default());
        (0..row.len()).map(|col| row[col] * scale * or(&weight, col, 1.0)).collect()
    });
    let y = case.output::<T>("y", drawn.placement(), |at| results[at]);
    let scales = inputs.values.reduce_lanes(drawn.axis, |row| inverse_root(row, Real::default()));
    let saved = drawn.has(4).then(|| statistic::<T>(case, "scale", &scales));
    case.launch::<RmsNorm<T>>(|on| {
        let args = RmsNormArgs::new(on.view(&inputs.x), on.view_mut(&y)).epsilon(EPSILON);
        let mut args = with_row_options!(args, on, drawn, inputs);
        if let Some(weight) = &weight {
            args = args.weight(on.slice(weight));
        }
        if let Some(saved) = &saved {
            args = args.inverse_rms(on.slice_mut(saved));
        }
        args
    })
}

for_types!(both_match_their_references: f32 f64 f16 bf16);
fn both_match_their_references<T: Float + Exact>() {
    with_any_variants().cases(12).check(row_cases::<T>(), layer_norm::<T>);
    with_any_variants().cases(12).seed(2).check(row_cases::<T>(), rms_norm::<T>);
}

#[test]
fn sanitized_every_variant() {
    on_every_variant::<f32>(layer_norm::<f32>);
    on_every_variant::<f16>(rms_norm::<f16>);
}

#[test]
fn sanitized_in_place_with_a_running_total() {
    let test = |case: &mut Case<'_>, drawn: RowCase| {
        let [old, old_total] =
            [(); 2].map(|()| case.array::<bf16>(&drawn.shape, Values::within(-2.0..=2.0)));
        let sums = Array::from_fn(&drawn.shape, |at| old[at].plus(old_total[at]));
        let results = sums.reals().map_lanes(drawn.axis, |row| {
            let scale = inverse_root(row, Real::default());
            row.iter().map(|&x| x * scale).collect()
        });
        let x = case.in_place("x", drawn.placement(), &old, |at| results[at]);
        let total = case.in_place("total", drawn.placement(), &old_total, |at| sums[at]);
        case.launch::<RmsNorm<bf16>>(|on| {
            RmsNormArgs::in_place(on.view_mut(&x))
                .accumulate(on.view_mut(&total))
                .axis(drawn.axis)
                .epsilon(EPSILON)
        })
    };
    on_every_variant::<bf16>(test);
    with_any_variants().cases(6).check(row_cases::<bf16>(), test);
}

#[test]
fn a_large_mean_costs_no_precision() {
    Property::new().example(|case| {
        let x = case.input::<f32>(
            "x",
            packed([4]),
            Values::given([40_000.0, 40_001.0, 40_002.0, 40_003.0]),
        );
        let y = case.output::<f32>("y", packed([4]), |at| {
            Real::from([-1.341635, -0.447212, 0.447212, 1.341635][at[0]]).within(1e-6)
        });
        case.launch::<LayerNorm<f32>>(|on| {
            LayerNormArgs::new(on.view(&x), on.view_mut(&y)).epsilon(1e-5)
        })
    });
}

#[test]
fn squares_past_the_range_of_f16_do_not_overflow() {
    Property::new().example(|case| {
        let x =
            case.input::<f16>("x", packed([777]), Values::given([f16::from_f32(30_000.0); 777]));
        let y = case.output::<f16>("y", packed([777]), |_| f16::ONE);
        case.launch::<RmsNorm<f16>>(|on| RmsNormArgs::new(on.view(&x), on.view_mut(&y)))
    });
}

#[test]
fn refusals() {
    let (x, mut y) = ([0.0f32; 6], [0.0; 6]);
    assert_says(
        RmsNorm::run(RmsNormArgs::new(&x, &mut y).weight(&x[..5])),
        &["RmsNorm<f32>: `weight` has 5", "6 columns"],
    );
    assert_says(LayerNorm::run(LayerNormArgs::new(&x, &mut y).bias(&[])), &["`bias` has 0"]);
    assert_says(LayerNorm::run(LayerNormArgs::new(&x, &mut y).epsilon(-1.0)), &["`epsilon` is -1"]);
    assert_says(
        LayerNorm::run(LayerNormArgs::new(&x, &mut y).epsilon(f64::NAN)),
        &["`epsilon` is NaN"],
    );
    assert_says(RmsNorm::run(RmsNormArgs::new(&x, &mut y).sum(&mut [0.0; 5])), &["`sum` is [5]"]);
}
