//! Derived tolerances pass right arithmetic and little else, on an op with three outputs.

use std::ops::RangeInclusive;

use kit_tests::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn mean(row: &[Real]) -> Real {
    row.iter().sum::<Real>() / row.len() as f64
}

fn normalized(row: &[Real]) -> Vec<Real> {
    let mean = mean(row);
    let variance = row.iter().map(|&x| (x - mean) * (x - mean)).sum::<Real>() / row.len() as f64;
    let scale = (variance + 1e-5).rsqrt();
    row.iter().map(|&x| (x - mean) * scale).collect()
}

fn first_maximum(row: &[f32]) -> i64 {
    (0..row.len()).fold(0, |best, i| if row[i] > row[best] { i } else { best }) as i64
}

fn row_norm(property: Property, values: Values<f32>, flaw: NormFlaw) {
    property.check(non_empty_shapes(2..=2, 2000), |case, shape| {
        let x = case.input("x", strided(&shape), values.clone());
        let normal = x.reals().map_lanes(1, normalized);
        let (means, places) = (x.reals().reduce_lanes(1, mean), x.reduce_lanes(1, first_maximum));
        let y = case.output::<bf16>("y", strided(&shape), |at| normal[at]);
        let mean = case.output::<f32>("mean", strided([shape[0]]), |at| means[at]);
        let argmax = case.output::<i64>("argmax", strided([shape[0]]), |at| places[at]);
        case.launch::<RowNorm>(|on| RowNormArgs {
            x: on.view(&x),
            y: on.view_mut(&y),
            mean: on.view_mut(&mean),
            argmax: on.view_mut(&argmax),
            flaw,
        })
    });
}

const NEAR_ZERO: RangeInclusive<f64> = -4.0..=4.0;
const FAR_FROM_ZERO: RangeInclusive<f64> = 1000.0..=1004.0;

#[test]
fn right_arithmetic_passes() {
    row_norm(Property::new(), Values::within(NEAR_ZERO), NormFlaw::None);
    row_norm(unchecked(), Values::within(FAR_FROM_ZERO), NormFlaw::None);
    row_norm(unchecked(), Values::integers(0..=2), NormFlaw::None);
    let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    row_norm(unchecked(), Values::within(NEAR_ZERO).with(odd), NormFlaw::None);
}

#[test]
fn wrong_arithmetic_fails() {
    for (flaw, values, part) in [
        (NormFlaw::SumsInHalf, Values::within(NEAR_ZERO), "±"),
        (NormFlaw::Truncates, Values::within(NEAR_ZERO), "`y["),
        (NormFlaw::Cancels, Values::within(FAR_FROM_ZERO), "`y["),
        (NormFlaw::TakesTheLastTie, Values::integers(0..=2), "`argmax["),
        (NormFlaw::LosesATerm, Values::within(1.0..=2.0), "case: [1, 1001]"),
    ] {
        assert_reports(|| row_norm(unchecked().cases(128), values, flaw), &[part]);
    }
}

#[test]
fn a_tolerance_follows_the_type_and_the_length_of_the_sum() {
    let ones = |count| std::iter::repeat_n(Real::from(1.0), count).sum::<Real>();
    assert!(ones(10).tolerance::<f64>() < 1e-13 && ones(10).tolerance::<f32>() < 1e-5);
    assert!((0.004..0.006).contains(&ones(10).tolerance::<f16>()));
    assert!(ones(10_000).tolerance::<f32>() / 1e4 > 10.0 * ones(10).tolerance::<f32>() / 10.0);
    assert!(ones(10_000).tolerance::<f32>() < 0.5, "a lost term must show");
    let sums: Vec<_> =
        Real::prefix_sums([1.0, 2.0, 3.0].map(Real::from)).map(Real::value).collect();
    assert_eq!(sums, [1.0, 3.0, 6.0]);
}

#[test]
fn infinities_nans_and_unbounded_references_match_strictly() {
    let compare = |found: f16, reference: Real| {
        unchecked().example(|case| {
            let y = case.output::<f16>("y", packed([1]), |_| reference);
            case.submit(|stream, on| stream.write(on.slice_mut(&y), &[found]))
        })
    };
    let (infinity, real) = (f16::INFINITY, Real::from);
    compare(infinity, real(70_000.0));
    compare(f16::NAN, real(0.0) / 0.0);
    compare(f16::ZERO, (real(f64::NEG_INFINITY) - 3.0).exp());
    assert_reports(|| compare(infinity, real(65_000.0)), &["is inf"]);
    assert_reports(|| compare(-infinity, real(70_000.0)), &["is -inf"]);
    assert_reports(|| compare(f16::MAX, real(f64::INFINITY)), &["should be inf"]);
    assert_reports(|| compare(f16::NAN, real(1.0)), &["is NaN"]);
    let unbounded = real(1.0) / (real(1.0) + 1e-9 - 1.0);
    assert_reports(|| compare(f16::ONE, unbounded), &["ill-conditioned"]);
    assert_reports(|| compare(infinity, unbounded), &["ill-conditioned"]);
}
