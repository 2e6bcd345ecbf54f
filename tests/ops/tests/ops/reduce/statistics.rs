//! `Reduce` over sets of axes, and its products, norms and moments.

use tilekit::ops::Reduction::*;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;

/// A shape, and a bit for each axis that is reduced.
fn reduced() -> impl Strategy<Value = (Vec<usize>, u8)> {
    (non_empty_shapes(1..=5, 1500), proptest::num::u8::ANY)
}

fn reduce<T: Storage, O: Storage>(
    case: &mut Case<'_>,
    reduction: Reduction,
    (x, set): (Input<T>, u8),
    reference: impl Fn(&[T]) -> Expected<O>,
) -> Outcome {
    let rank = x.shape().len();
    let (axes, kept): (Vec<_>, Vec<_>) = (0..rank).partition(|axis| set >> axis & 1 == 1);
    let lens = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| x.shape()[axis]));
    let mut lanes = std::collections::BTreeMap::<_, Vec<T>>::new();
    Array::from_fn(x.shape(), |at| {
        lanes.entry(Vec::from_iter(kept.iter().map(|&axis| at[axis]))).or_default().push(x[at])
    });
    let y = case.output::<O>("y", strided(lens(&kept)), |at| reference(&lanes[at]));
    let axes = Vec::from_iter(axes.into_iter().rev());
    case.launch::<Reduce<T, O>>(|on| {
        ReduceArgs::new(reduction, on.view(&x), on.view_mut(&y)).axes(&axes)
    })
}

fn statistic<T: Float>(reduction: Reduction, lane: &[T]) -> Expected<T> {
    let (reals, len) = (|| lane.iter().map(|&x| Real::from(x)), lane.len() as f64);
    let mean = lane.iter().map(|&x| wide(x)).sum::<f64>() / len;
    match reduction {
        L1 => reals().map(Real::abs).sum(),
        L2 => reals().map(|x| x * x).sum::<Real>().sqrt(),
        LogSumExp => reals().map(|x| (x - 4.0).exp()).sum::<Real>().ln() + 4.0,
        // Each deviation is from a running mean, which has a few roundings of the elements' size.
        _ => {
            reals()
                .map(|x| (x - mean).within(16.0 * limits::<T::Wide>()[0]))
                .map(|x| x * x)
                .sum::<Real>()
                / (len - 1.0)
        }
    }
    .into()
}

for_types!(over_any_axes: f32 f64 f16 bf16);
fn over_any_axes<T: Float>() {
    let reductions = proptest::sample::select(&[L1, L2, LogSumExp, Variance][..]);
    with_any_variants().cases(12).check(
        (reduced(), reductions),
        |case, ((shape, set), reduction)| {
            let x = case.input::<T>("x", strided(&shape), Values::within(-2.0..=2.0));
            reduce(case, reduction, (x, set), |lane| statistic(reduction, lane))
        },
    );
}

for_types!(sanitized_every_variant: f64 bf16);
fn sanitized_every_variant<T: Float>() {
    for reduction in [L2, LogSumExp, Variance] {
        in_turn(
            Property::new(),
            &[([2613, 1, 16], 3), ([2, 2, 9001], 5), ([9, 3, 5], 5)],
            |case, &(shape, set)| {
                let x = case.input::<T>("x", packed(shape).offset(0), Values::within(-2.0..=2.0));
                reduce(case, reduction, (x, set), |lane| statistic(reduction, lane))
            },
        );
    }
}

for_types!(products_and_places_over_any_axes);
fn products_and_places_over_any_axes<T: Exact>() {
    with_any_variants().cases(4).check(reduced(), |case, (shape, set)| {
        let factor = if T::IS_FLOAT { 1 } else { 3 };
        let values = Values::integers(factor..=factor).with([T::zero().minus(T::one())]);
        let x = case.input::<T>("x", strided(&shape), values);
        reduce::<T, T>(case, Product, (x, set), |lane| {
            lane.iter().copied().fold(T::one(), T::times).into()
        })
    });
    with_any_variants().cases(4).check(reduced(), |case, (shape, set)| {
        let x = case.input::<T>("x", strided(&shape), Values::integers(0..=99));
        reduce(case, ArgMax, (x, set), |lane| {
            ((0..lane.len()).fold(0, |best, i| if lane[i] > lane[best] { i } else { best }) as i64)
                .into()
        })
    });
}

#[test]
fn sanitized_any_all_and_the_count() {
    for (reduction, usual) in [(Any, 0), (All, 1)] {
        with_any_variants().cases(8).check(reduced(), |case, (shape, set)| {
            let x = case.input::<bool>(
                "x",
                strided(&shape),
                Values::integers(usual..=usual).with([usual == 0]),
            );
            reduce(case, reduction, (x, set), |lane| {
                (lane.contains(&(usual == 0)) == (usual == 0)).into()
            })
        });
    }
    with_any_variants().cases(4).check(reduced(), |case, (shape, set)| {
        let x = case.input::<bool>("x", strided(&shape), Values::any());
        reduce(case, Sum, (x, set), |lane| lane.iter().map(|&x| i64::from(x)).sum::<i64>().into())
    });
}

#[test]
fn edge_values() -> Result<()> {
    let infinity = f32::INFINITY;
    let large = Vec::from_iter((0..5000).map(|i| 1e7 + (i % 2) as f32));
    let huge = [1e19, -1e19].repeat(500);
    let cases: [(Reduction, &[f32], f32); 17] = [
        (L2, &[3e30, -4e30], 5e30),
        (L2, &[3e-30, 4e-30], 5e-30),
        (L2, &[1.0, -infinity], infinity),
        (L2, &[], 0.0),
        (L1, &[3e38, -3e38], infinity),
        (Product, &[], 1.0),
        (LogSumExp, &[], -infinity),
        (LogSumExp, &[-infinity; 3], -infinity),
        (LogSumExp, &[infinity; 2], infinity),
        (LogSumExp, &[0.0, -17.0], 4.139_938e-8),
        (LogSumExp, &[1e30, f32::NAN], f32::NAN),
        (Variance, &[1e30; 700], 0.0),
        (Variance, &large, 0.25 * 5000.0 / 4999.0),
        (Variance, &[5.0], f32::NAN),
        (Variance, &huge, 1e38 * (1000.0 / 999.0)),
        (Variance, &[3e38, -3e38, 1.0, 2.0], infinity),
        (Variance, &[], f32::NAN),
    ];
    for (device, (reduction, x, expected)) in
        devices().iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let mut y = [7.0f32];
        Reduce::run_on(device, ReduceArgs::new(reduction, x, &mut y))?;
        let is_right = y[0] == expected
            || (y[0] / expected - 1.0).abs() < 1e-5
            || (y[0].is_nan() && expected.is_nan());
        assert!(is_right, "{reduction:?} gives {y:?}, not {expected}, on {device}");
    }
    let (mut y, mut all) = ([0.0f32], [false]);
    Reduce::run(ReduceArgs::new(Variance, &[1.0f32, 3.0], &mut y).correction(0))?;
    Reduce::run(ReduceArgs::new(All, &[false; 0], &mut all))?;
    assert_eq!((y, all), ([1.0], [true]));
    Ok(())
}

#[test]
fn the_axes_may_stay_and_other_sets_are_refused() -> Result<()> {
    let (x, mut y) = (Vec::from_iter(0..8), [0; 2]);
    let cube = x.view([2, 2, 2])?;
    Reduce::run(ReduceArgs::new(Sum, cube, y.view_mut([1, 2, 1])?).axes([2, 0]))?;
    assert_eq!(y, [10, 18]);
    let mut over = |axes: &[usize]| Reduce::run(ReduceArgs::new(Sum, cube, &mut y).axes(axes));
    assert_says(over(&[]), &["must be [2, 2, 2]"]);
    assert_says(over(&[0, 0]), &["`axes` name axis 0 twice"]);
    assert_says(over(&[0, 99]), &["`axis` is 99"]);
    assert_says(over(&[0, 1, 2]), &["over the axes [0, 1, 2] it must be [] or [1, 1, 1]"]);
    assert_says(Reduce::run(ReduceArgs::new(Any, &x, &mut [false])), &["takes bool and not i32"]);
    assert_says(
        Reduce::run(ReduceArgs::new(Sum, &[1i16], &mut [0i16])),
        &["holds i16; cast it first"],
    );
    Ok(())
}
