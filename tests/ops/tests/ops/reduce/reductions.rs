//! `Reduce`.

use tilekit::ops::Reduction::*;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::{Exact, is_below};
use crate::harness::*;

/// A shape, and an axis of it or none.
type Reduced = (Vec<usize>, Option<usize>);

fn reduced() -> impl Strategy<Value = Reduced> {
    let long =
        (lengths(1..=9000), 1..=9usize).prop_map(|(len, other)| vec![len, other]).prop_shuffle();
    let with_axis =
        |shape: Vec<usize>| (proptest::option::weighted(0.7, 0..shape.len()), Just(shape));
    let shapes = proptest::prop_oneof![2 => non_empty_shapes(1..=8, 3000), 1 => long];
    shapes.prop_flat_map(with_axis).prop_map(|(axis, shape)| (shape, axis))
}

fn reduce<T: Element, O: Element>(
    case: &mut Case<'_>,
    reduction: Reduction,
    (x, axis): (Input<T>, Option<usize>),
    reference: impl Fn(&[T]) -> Expected<O>,
) -> Outcome {
    let expected = match axis {
        Some(axis) => x.reduce_lanes(axis, reference),
        None => Array::from_fn([], |_| reference(x.as_slice())),
    };
    let y = case.output::<O>("y", strided(expected.shape()), |at| expected[at]);
    case.launch::<Reduce<T, O>>(|on| {
        let args = ReduceArgs::new(reduction, on.view(&x), on.view_mut(&y));
        if let Some(axis) = axis { args.axis(axis) } else { args }
    })
}

fn sum_of<T: Element>(lane: &[T]) -> Real {
    lane.iter().map(|&x| Real::from(x)).sum()
}

/// The first NaN, or else the first element that no other beats.
fn place_of_best<T: Element>(lane: &[T], is_min: bool) -> usize {
    let beats = |a: T, b: T| if is_min { a < b } else { a > b };
    let best = (0..lane.len()).fold(0, |best, i| if beats(lane[i], lane[best]) { i } else { best });
    lane.iter().position(|x| x.to_f64().unwrap().is_nan()).unwrap_or(best)
}

for_types!(sums_and_means_of_floats: f32 f64 f16 bf16);
fn sums_and_means_of_floats<T: Float>() {
    with_any_variants().cases(12).check(reduced(), |case, (shape, axis)| {
        let x =
            case.input::<T>("x", strided(&shape), Values::within(-1.0..=1.0).with([T::infinity()]));
        reduce::<T, T>(case, Mean, (x, axis), |lane| (sum_of(lane) / lane.len() as f64).into())
    });
    with_any_variants().cases(12).check(reduced(), |case, (shape, axis)| {
        let x = case.input::<T>("x", strided(&shape), Values::integers(-9..=9));
        reduce::<T, T::Wide>(case, Sum, (x, axis), |lane| {
            (float::<T::Wide>(sum_of(lane).value() + 0.0)).into()
        })
    });
}

for_types!(sums_of_integers_wrap: i8 u8 i32 u32 i64 u64);
fn sums_of_integers_wrap<T: Exact>() {
    with_any_variants().cases(12).check(reduced(), |case, (shape, axis)| {
        let x = case.input::<T>("x", strided(&shape), Values::any());
        reduce::<T, T>(case, Sum, (x, axis), |lane| {
            lane.iter().fold(T::zero(), |sum, &x| sum.plus(x)).into()
        })
    });
}

for_types!(sums_may_widen: i32 i8 u8);
fn sums_may_widen<T: Element>() {
    with_any_variants().cases(6).check(reduced(), |case, (shape, axis)| {
        let x = case.input::<T>("x", strided(&shape), Values::any());
        reduce::<T, i64>(case, Sum, (x, axis), |lane| {
            lane.iter().map(|x| x.to_i64().unwrap()).sum::<i64>().into()
        })
    });
}

fn places<T: Element>(property: Property) {
    property.check((reduced(), proptest::bool::ANY), |case, ((shape, axis), is_min)| {
        let x = case.input::<T>(
            "x",
            strided(&shape),
            Values::integers(-100..=100).with(special_values()),
        );
        let reduction = if is_min { ArgMin } else { ArgMax };
        reduce::<T, i64>(case, reduction, (x, axis), |lane| {
            (place_of_best(lane, is_min) as i64).into()
        })
    });
}

for_types!(extremes_and_their_places);
fn extremes_and_their_places<T: Element>() {
    places::<T>(with_any_variants().cases(10));
    with_any_variants().cases(8).check(
        (reduced(), proptest::bool::ANY),
        |case, ((shape, axis), is_min)| {
            let x = case.input::<T>("x", strided(&shape), Values::any());
            reduce::<T, T>(case, if is_min { Min } else { Max }, (x, axis), |lane| {
                let beats = |a, b| if is_min { is_below(a, b) } else { is_below(b, a) };
                let first = lane[place_of_best(lane, is_min)];
                lane.iter().fold(first, |best, &x| if beats(x, best) { x } else { best }).into()
            })
        },
    );
}

#[test]
fn sanitized_places() {
    places::<bf16>(with_any_variants().cases(6));
}

/// Aligned columns, and so few that even one core splits them: between them they reach every variant.
fn on_columns<T: Element, O: Element>(
    reduction: Reduction,
    values: Values<T>,
    reference: impl Fn(&[T]) -> Expected<O>,
) {
    in_turn(Property::new(), &[[2113, 16], [4113, 16], [4201, 2]], |case, shape| {
        let x = case.input::<T>("x", packed(shape).offset(0), values.clone());
        reduce::<T, O>(case, reduction, (x, Some(0)), &reference)
    });
}

for_types!(every_variant);
fn every_variant<T: Element>() {
    // The sums stay small, so that every type holds them exactly.
    on_columns::<T, T>(Sum, Values::integers(-1..=1), |lane| {
        let sum = lane.iter().map(|x| x.to_i64().unwrap()).sum::<i64>();
        (if T::IS_FLOAT { T::from(sum).unwrap() } else { wrapped(sum.into()) }).into()
    });
    on_columns::<T, T>(Min, Values::integers(1..=120), |lane| {
        lane[place_of_best(lane, true)].into()
    });
    on_columns::<T, i64>(ArgMax, Values::any(), |lane| (place_of_best(lane, false) as i64).into());
}

#[test]
fn sanitized_a_middle_axis_and_short_lines() {
    let cases = [[3, 700, 24], [2, 300, 37], [40, 2, 64], [1100, 5, 1], [1, 9000, 3]];
    let property = Property::new().variants_due(|variant, _| variant.name() == "columns");
    in_turn(property, &cases, |case, &shape| {
        let x = case.input::<f16>("x", packed(shape).offset(0), Values::integers(-99..=99));
        reduce::<f16, i64>(case, ArgMin, (x, Some(1)), |lane| {
            (place_of_best(lane, true) as i64).into()
        })
    });
}

#[test]
fn sanitized_every_variant() {
    on_columns::<f16, f32>(Sum, Values::within(-1.0..=1.0), |lane| sum_of(lane).into());
}

fn gives<T: Element, O: Element>(
    reduction: Reduction,
    (shape, axis): Reduced,
    x: &[T],
    expected: O,
) {
    Property::new().example(|case| {
        let x = case.input::<T>("x", packed(&shape), Values::given(x));
        reduce::<T, O>(case, reduction, (x, axis), |_| expected.into())
    });
}

#[test]
fn edge_values() {
    gives::<f32, f32>(Sum, (vec![3, 0], Some(1)), &[], 0.0);
    gives::<f32, f32>(Sum, (vec![0, 3], None), &[], 0.0);
    gives::<f32, f32>(Mean, (vec![0], None), &[], f32::NAN);
    gives(Mean, (vec![65_520], None), &[f16::ONE; 65_520], f16::ONE);
    gives(ArgMax, (vec![1], None), &[f32::NEG_INFINITY], 0i64);
    gives(ArgMax, (vec![5000], None), &[f32::NEG_INFINITY; 5000], 0i64);
    gives(Max, (vec![3], None), &[1.0, f32::NAN, 3.0], f32::NAN);
    gives(ArgMin, (vec![4], None), &[2, 1, 1, 2], 1i64);
    gives(Sum, (vec![], None), &[7], 7);
    for n in [31, 32, 33, 63, 64, 65] {
        gives(Sum, (vec![n as usize], None), &Vec::from_iter(1..=n), n * (n + 1) / 2);
    }
}

for_types!(negative_zero_is_below_zero: f32 f64 f16 bf16);
fn negative_zero_is_below_zero<T: Float>() {
    for (reduction, best, other) in
        [(Max, T::zero(), T::neg_zero()), (Min, T::neg_zero(), T::zero())]
    {
        for (len, place) in [(2, 0), (2, 1), (3000, 1717)] {
            let x = Vec::from_iter((0..len).map(|i| if i == place { best } else { other }));
            gives(reduction, (vec![len], None), &x, best);
        }
        gives(reduction, (vec![2], None), &[other; 2], other);
    }
}

for_types!(a_mean_of_huge_numbers_is_finite: f32 f64 bf16);
fn a_mean_of_huge_numbers_is_finite<T: Float>() {
    let (huge, least) = (T::max_value(), T::min_positive_value());
    let top = huge / (float::<T>(2.0) - T::epsilon());
    gives(Mean, (vec![2], None), &[huge; 2], huge);
    gives(Mean, (vec![4], None), &[top, top, -top, -top], T::zero());
    gives(Mean, (vec![4096, 8], Some(0)), &[-top; 4096 * 8], -top);
    gives(Mean, (vec![4096], None), &[least; 4096], least);
    gives(Mean, (vec![3], None), &[huge, huge, T::neg_infinity()], T::neg_infinity());
}

#[test]
fn a_long_sum_keeps_its_digits() {
    Property::new().example(|case| {
        let x = case.input::<f32>("x", packed([250_000]), Values::given(vec![0.1; 250_000]));
        reduce::<f32, f32>(case, Sum, (x, None), |_| Real::from(25_000.0).within(0.25).into())
    });
}

#[test]
fn the_axis_may_stay_and_other_shapes_are_refused() -> Result<()> {
    let (x, mut y) = ([1, 2, 3, 4, 5, 6], [0; 2]);
    let matrix = x.view([2, 3])?;
    Reduce::run(ReduceArgs::new(Sum, matrix, y.view_mut([2, 1])?).axis(1))?;
    assert_eq!(y, [6, 15]);
    assert_says(
        Reduce::run(ReduceArgs::new(Sum, matrix, &mut y).axis(0)),
        &["must be [3] or [1, 3]"],
    );
    assert_says(Reduce::run(ReduceArgs::new(Sum, matrix, &mut y).axis(2)), &["`axis` is 2"]);
    assert_says(Reduce::run(ReduceArgs::new(Sum, matrix, &mut y)), &["gives one element"]);
    assert_says(Reduce::run(ReduceArgs::new(Mean, matrix, &mut y).axis(1)), &["takes floats"]);
    assert_says(Reduce::run(ReduceArgs::new(ArgMax, matrix, &mut y).axis(1)), &["gives i64"]);
    let empty = ReduceArgs::new(Max, matrix.narrow(1, ..0)?, &mut y).axis(1);
    assert_says(Reduce::run(empty), &["`x` is [2, 0], and `Max` of no elements"]);
    Ok(())
}
