//! `Softmax`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;
use crate::norm::cases::*;

/// The row less its greatest element, and the sum of the exponentials of that.
fn shifted(row: &[Real]) -> (Real, Vec<Real>, Real) {
    let peak = row.iter().fold(Real::from(f64::NEG_INFINITY), |peak, &x| peak.max(x));
    // The exponential is taken in base 2, which rounds its argument.
    let shifted = Vec::from_iter(row.iter().map(|&x| (x - peak) * 1.0));
    let total = shifted.iter().map(|x| x.exp()).sum();
    (peak, shifted, total)
}

fn softmax<T: Float + Exact>(case: &mut Case<'_>, drawn: RowCase, values: Values<T>) -> Outcome {
    let (inputs, is_log) = (RowInputs::new(case, &drawn, values), drawn.has(2));
    let results = inputs.values.map_lanes(drawn.axis, |row| {
        let (_, shifted, total) = shifted(row);
        let (log, inverse) = (total.ln(), Real::from(1.0) / total);
        shifted.into_iter().map(|x| if is_log { x - log } else { x.exp() * inverse }).collect()
    });
    let y = case.output::<T>("y", drawn.placement(), |at| results[at]);
    let logs = inputs.values.reduce_lanes(drawn.axis, |row| match shifted(row) {
        (peak, ..) if peak.value().is_infinite() => peak,
        (peak, _, total) => peak + total.ln(),
    });
    let logs = drawn.has(3).then(|| statistic::<T>(case, "log_sum_exp", &logs));
    case.launch::<Softmax<T>>(|on| {
        let mut args = with_row_options!(
            SoftmaxArgs::new(on.view(&inputs.x), on.view_mut(&y)),
            on,
            drawn,
            inputs
        );
        if let Some(logs) = &logs {
            args = args.log_sum_exp(on.slice_mut(logs));
        }
        if is_log { args.log() } else { args }
    })
}

for_types!(matches_the_reference: f32 f64 f16 bf16);
fn matches_the_reference<T: Float + Exact>() {
    let values = || Values::within(-30.0..=30.0).with([T::neg_infinity()]);
    with_any_variants()
        .cases(16)
        .check(row_cases::<T>(), |case, drawn| softmax::<T>(case, drawn, values()));
}

for_types!(sanitized_every_variant: f64 bf16);
fn sanitized_every_variant<T: Float + Exact>() {
    on_every_variant::<T>(|case, drawn| softmax::<T>(case, drawn, Values::within(-5.0..=5.0)));
}

#[test]
fn a_long_row_with_one_finite_value_is_one_hot() {
    let mut row = vec![f32::NEG_INFINITY; 50_257];
    row[41_000] = -1e30;
    Property::new().example(|case| {
        let x = case.in_place(
            "x",
            packed([row.len()]),
            &Array::from_fn([row.len()], |at| row[at[0]]),
            |at| f32::from(at[0] == 41_000),
        );
        case.launch::<Softmax<f32>>(|on| SoftmaxArgs::in_place(on.view_mut(&x)))
    });
}

#[test]
fn long_constant_and_rising_rows_keep_their_digits() {
    let len = 1 << 15;
    for slope in [0.0, 1e-5, 1e-3] {
        let old = Array::from_fn([len, 2], |at| 0.7 + slope * at[0] as f32);
        let power = |row| f64::from(old[[row, 0]]).exp();
        let total: f64 = (0..len).map(power).sum();
        with_any_variants().example(|case| {
            let x = case.in_place("x", packed([len, 2]), &old, |at| {
                let share = power(at[0]) / total;
                Real::from(share).within(if slope == 0.0 { 0.0 } else { share * 4e-6 })
            });
            case.launch::<Softmax<f32>>(|on| SoftmaxArgs::in_place(on.view_mut(&x).t()))
        });
    }
}

#[test]
fn a_nan_an_infinity_or_no_finite_value_spoils_its_own_row_alone() {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let x = [1.0, nan, 1.0, infinity, -infinity, -infinity, 3e38, 3e38, -200.0, 0.0];
    let drawn = RowCase::new(5, 2, Lie::Packed, 8);
    Property::new().example(|case| softmax::<f32>(case, drawn.clone(), Values::given(x)));
}

#[test]
fn refusals() -> Result<()> {
    let (x, mut y) = ([0.0f32; 6], [0.0; 6]);
    assert_says(
        Softmax::run(SoftmaxArgs::new(x.view([2, 3])?, &mut y)),
        &["Softmax<f32>: `x` is [2, 3] and `y` is [6]"],
    );
    assert_says(Softmax::run(SoftmaxArgs::new(&x, &mut y).axis(1)), &["`axis` is 1"]);
    assert_says(
        Softmax::run(SoftmaxArgs::new(&x, &mut y).residual(&x[..2])),
        &["`residual` is [2]"],
    );
    assert_says(
        Softmax::run(SoftmaxArgs::new(&x, &mut y).log_sum_exp(&mut [0.0; 2])),
        &["each of the 1 rows"],
    );
    assert_says(Softmax::run(SoftmaxArgs::in_place(y[..1].view_mut([])?)), &["has no axes"]);
    Ok(())
}

#[test]
fn a_subnormal_share_is_kept_in_f32() {
    with_any_variants().example(|case| {
        let x = case.input::<f32>("x", packed([2]), Values::given([0.0, -90.0]));
        let shares = [Real::from(1.0), Real::from((-90f64).exp()).within(1e-44)];
        let y = case.output::<f32>("y", packed([2]), |at| shares[at[0]]);
        case.launch::<Softmax<f32>>(|on| SoftmaxArgs::new(on.view(&x), on.view_mut(&y)))
    });
}

for_types!(the_logarithm_of_a_share_near_one_keeps_its_digits: f32 f64 bf16);
fn the_logarithm_of_a_share_near_one_keeps_its_digits<T: Float>() {
    // The last has two peaks.
    for (cols, gap, peaks) in [(2, 17.0, 1), (1001, 60.0, 1), (9000, 30.0, 1), (300, 17.0, 2)] {
        let others = Real::from(-gap) * 1.0;
        let rest = (peaks..cols).map(|_| others.exp()).sum::<Real>() + (peaks - 1) as f64;
        let log = rest.apply(f64::ln_1p, 4.0);
        let is_peak = |col: usize| col == cols - 1 || (peaks == 2 && col == 0);
        let row = Vec::from_iter((0..cols).map(|col| float(if is_peak(col) { 0.0 } else { -gap })));
        with_any_variants().example(|case| {
            let x = case.input::<T>("x", packed([cols]), Values::given(&row[..]));
            let y = case.output::<T>("y", packed([cols]), |at| x.at(at) - log);
            let logs = case.output::<T::Wide>("log_sum_exp", packed([1]), |_| log);
            case.launch::<Softmax<T>>(|on| {
                SoftmaxArgs::new(on.view(&x), on.view_mut(&y))
                    .log()
                    .log_sum_exp(on.slice_mut(&logs))
            })
        });
    }
}

#[test]
fn any_number_of_empty_rows_is_no_work() -> Result<()> {
    let (x, mut y, shape) = ([0f32; 0], [0f32; 0], [1 << 40, 0]);
    Softmax::run(SoftmaxArgs::new(x.view(shape)?, y.view_mut(shape)?))
}
