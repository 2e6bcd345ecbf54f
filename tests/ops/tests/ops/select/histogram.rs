//! `Histogram`.

use std::ops::RangeBounds;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn counted<T: Element>(
    case: &mut Case<'_>,
    x: Input<T>,
    (range, bins): (impl RangeBounds<T> + Clone, usize),
    bin_of: impl Fn(T) -> usize,
) -> Outcome {
    let mut expected = vec![0i64; bins];
    x.as_slice().iter().filter(|x| range.contains(x)).for_each(|&x| expected[bin_of(x)] += 1);
    let counts = case.output::<i64>("counts", strided([bins]), |at| expected[at[0]]);
    case.launch::<Histogram<T>>(|on| {
        HistogramArgs::new(on.view(&x), on.view_mut(&counts)).range(range.clone())
    })
}

for_types!(integers_have_exact_bins: i8 u8 i16 i32 i64 u64);
fn integers_have_exact_bins<T: Element>() {
    let cases = (shapes(0..=3, 500), elements::<T>(), elements::<T>(), lengths(1..=300));
    Property::new().cases(5).check(cases, |case, (shape, a, b, bins)| {
        let (low, high) = if a < b { (a, b) } else { (b, a) };
        let [first, last] = [low, high].map(|end| end.to_i128().unwrap());
        let (width, count) = (last - first + 1, bins as i128);
        let edges = (0..=count)
            .flat_map(|bin| [-1, 0, 1].map(|off| wrapped(first + bin * width / count + off)));
        let x = case.input::<T>("x", strided(&shape), Values::any().with(edges));
        counted(case, x, (low..=high, bins), |x| {
            ((x.to_i128().unwrap() - first) * count / width) as usize
        })
    });
}

for_types!(sanitized_floats_are_binned_in_f64: f32 f64 f16 bf16);
fn sanitized_floats_are_binned_in_f64<T: Float>() {
    in_turn(Property::new(), &[(9001, 7), (700, 9000)], |case, &(len, bins)| {
        let edges = (0..=bins).map(|bin| float(-2.0 + 7.0 * bin as f64 / bins as f64));
        let x = case.input::<T>(
            "x",
            packed([len]),
            Values::within(-3.0..=6.0).with(edges).with(special_values()),
        );
        let bin_of = |x: T| (((wide(x) + 2.0) * bins as f64 / 7.0) as usize).min(bins - 1);
        counted(case, x, (float::<T>(-2.0)..=float(5.0), bins), bin_of)
    });
}

#[test]
fn edge_values() -> Result<()> {
    for device in devices() {
        let (mut three, mut two, mut many) = ([9; 3], [9; 2], [9; 300]);
        Histogram::run_on(
            device,
            HistogramArgs::new(&Vec::from_iter(0..=10), &mut three).range(0..10),
        )?;
        assert_eq!(three, [4, 3, 3]);
        Histogram::run_on(
            device,
            HistogramArgs::new(&[6.999_999_5f32, 7.0, f32::NAN], &mut two).range(0.0..7.0),
        )?;
        assert_eq!(two, [0, 1]);
        Histogram::run_on(
            device,
            HistogramArgs::new(&[f64::MIN, -1e300, 0.0, f64::MAX], &mut two)
                .range(f64::MIN..=f64::MAX),
        )?;
        assert_eq!(two, [2, 2]);
        Histogram::run_on(device, HistogramArgs::new(&[0, 1 << 63, u64::MAX], &mut two).range(..))?;
        assert_eq!(two, [1, 2]);
        Histogram::run_on(device, HistogramArgs::new(&[-1i8, 2, 2, 127], &mut many))?;
        assert_eq!((many[2], many[127], many.iter().sum()), (2, 1, 3));
    }
    Ok(())
}

#[test]
fn it_can_be_captured() {
    replays_alike(10, |stream, x, y| {
        Histogram::launch(stream, HistogramArgs::new(x, y).range(0.0..4096.0))
    });
}

#[test]
fn refusals() {
    let of_floats = |range| Histogram::run(HistogramArgs::new(&[1.0f32], &mut [0]).range(range));
    assert_says(of_floats(1.0..1.0), &["`range` is 1..1"]);
    assert_says(of_floats(0.0..f32::INFINITY), &["`range` is 0..inf", "finite"]);
    assert_says(Histogram::run(HistogramArgs::new(&[1.0f32], &mut [0])), &["floats need one"]);
    assert_says(
        Histogram::run(HistogramArgs::new(&[1], &mut [0]).range(3..3)),
        &["must not be empty"],
    );
    assert_says(Histogram::run(HistogramArgs::new(&[1], &mut [0; 0])), &["`counts` is [0]"]);
}
