//! `Scan`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::{Exact, is_below};
use crate::harness::*;

fn has_tiles(variant: Variant, device: &DeviceInfo) -> bool {
    variant.name() == "lines" || (variant.name() == "tiles" && device.id != "cpu")
}

/// A shape, an axis, and whether the scan is exclusive.
fn scans<T>() -> impl Strategy<Value = (Vec<usize>, usize, bool)> {
    let long = (1..=2usize, lengths(8000 / size_of::<T>()..=100_000 / size_of::<T>().max(2)));
    let long = long.prop_map(|(lines, len)| (vec![lines, len], 1));
    let any = shapes(1..=8, 2000).prop_flat_map(|shape| (Just(shape.clone()), 0..shape.len()));
    (proptest::prop_oneof![3 => any, 1 => long], proptest::bool::ANY)
        .prop_map(|((shape, axis), it)| (shape, axis, it))
}

fn scan<T: Element, E: Copy + Into<Expected<T>>>(
    case: &mut Case<'_>,
    (shape, axis, exclusive): (Vec<usize>, usize, bool),
    values: Values<T>,
    sums_after_zero: impl Fn(&[T]) -> Vec<E>,
) -> Outcome {
    let x = case.input::<T>("x", strided(&shape), values);
    let sums = x.map_lanes(axis, |lane| {
        sums_after_zero(lane)[usize::from(!exclusive)..][..lane.len()].to_vec()
    });
    let y = case.output::<T>("y", strided(&shape), |at| sums[at]);
    case.launch::<Scan<T>>(|on| {
        let args = ScanArgs::new(on.view(&x), on.view_mut(&y)).axis(axis);
        if exclusive { args.exclusive() } else { args }
    })
}

fn exact_sums<T: Exact>(lane: &[T]) -> Vec<T> {
    let mut sums = vec![T::zero()];
    lane.iter().for_each(|&x| sums.push(sums[sums.len() - 1].plus(x)));
    sums
}

fn real_sums<T: Element>(lane: &[T]) -> Vec<Real> {
    [Real::default()].into_iter().chain(Real::prefix_sums(lane.iter().map(|&x| x.into()))).collect()
}

for_types!(floats: f32 f64 f16 bf16);
fn floats<T: Float>() {
    Property::new().cases(12).variants_due(has_tiles).check(scans::<T>(), |case, drawn| {
        scan::<T, _>(case, drawn, Values::within(-1.0..=1.0).with([T::infinity()]), real_sums)
    });
}

for_types!(integers_wrap: i8 u8 i32 u32 i64 u64);
fn integers_wrap<T: Exact>() {
    let property = Property::new().cases(12).variants_due(has_tiles);
    property
        .check(scans::<T>(), |case, drawn| scan::<T, _>(case, drawn, Values::any(), exact_sums));
}

for_types!(sanitized_columns_in_place_in_one_segment_or_several: f32 bf16 i64 u8);
fn sanitized_columns_in_place_in_one_segment_or_several<T: Exact>() {
    let cases =
        [([1, 9000, 4], false), ([2, 4500, 3], true), ([3, 70, 40], true), ([2, 9, 301], false)];
    let property = Property::new().variants_due(|variant, _| variant.name() == "columns");
    in_turn(property, &cases, |case, &(shape, exclusive)| {
        let old = case.array::<T>(shape, Values::integers(-1..=1));
        let whole = |lane: &[T]| Vec::from_iter(lane.iter().map(|x| x.to_i64().unwrap()));
        let sums = old.map_lanes(1, |lane| {
            exact_sums(&whole(lane))[usize::from(!exclusive)..][..lane.len()].to_vec()
        });
        let x = case.in_place("x", packed(shape).offset(0), &old, |at| {
            T::from(if size_of::<T>() == 1 { sums[at] % 256 } else { sums[at] }).unwrap()
        });
        case.launch::<Scan<T>>(|on| {
            let args = ScanArgs::in_place(on.view_mut(&x)).axis(1);
            if exclusive { args.exclusive() } else { args }
        })
    });
}

for_types!(sanitized_short_lines_in_one_piece_or_in_several: f32 bf16 i64 u8);
fn sanitized_short_lines_in_one_piece_or_in_several<T: Exact>() {
    let cases = [
        ([700, 9, 1], false, false),
        ([90, 3, 7], true, true),
        ([2, 2, 1301], false, true),
        ([1, 15, 519], true, false),
        ([3, 63, 11], false, false),
    ];
    let property = Property::new().variants_due(|it, on| it.name() == "short" && on.id != "cpu");
    in_turn(property, &cases, |case, &(shape, exclusive, reverse)| {
        let x = case.input::<T>("x", packed(shape), Values::integers(0..=2));
        let sums = x.map_lanes(1, |lane| {
            let turned = |mut all: Vec<T>| {
                all[..if reverse { lane.len() } else { 0 }].reverse();
                all
            };
            let sums = exact_sums(&turned(lane.to_vec()));
            turned(sums[usize::from(!exclusive)..][..lane.len()].to_vec())
        });
        let y = match exclusive {
            true => case.in_place("y", packed(shape), &x, |at| sums[at]),
            false => case.output::<T>("y", packed(shape), |at| sums[at]),
        };
        case.launch::<Scan<T>>(|on| {
            let args = match exclusive {
                true => ScanArgs::in_place(on.view_mut(&y)).exclusive(),
                false => ScanArgs::new(on.view(&x), on.view_mut(&y)),
            };
            if reverse { args.reverse() } else { args }.axis(1)
        })
    });
}

/// Over 32 tiles, so that one waits for a group.
#[test]
fn sanitized_in_place_through_two_levels() {
    Property::new().cases(1).variants_due(has_tiles).check(Just([33 * 5632 + 5]), |case, shape| {
        let old = case.array::<i64>(shape, Values::any());
        let sums = exact_sums(old.as_slice());
        let x = case.in_place("x", packed(shape), &old, |at| sums[at[0] + 1]);
        case.launch::<Scan<i64>>(|on| ScanArgs::in_place(on.view_mut(&x)))
    });
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_four_levels_are_exact() -> Result<()> {
    let device = Device::best()?;
    assert_ne!(device.info().platform, Platform::Cpu, "this test needs a GPU");
    let (stream, len) = (device.stream()?, (32 * 32 * 32 + 40) * 11_264 + 3);
    let mut x = stream.scratch::<u32>(len)?;
    Fill::launch(&stream, FillArgs::new(3, &mut x))?;
    Scan::launch(&stream, ScanArgs::in_place(&mut x).exclusive())?;
    let samples = x.as_slice().view_strided([len / 4099], [4099])?;
    assert!(stream.download(samples)?.into_iter().eq((0..len as u32 / 4099).map(|i| 3 * 4099 * i)));
    assert_eq!(stream.download(x.slice(len - 1..)?)?, [3 * (len as u32 - 1)]);
    Ok(())
}

#[test]
fn a_hundred_runs_beside_a_busy_stream_give_the_same_bits() -> Result<()> {
    let device = Device::best()?;
    let (stream, busy) = (device.stream()?, device.stream()?);
    let (x, mut y) = (stream.upload(&vec![0.1f32; 250_000])?, stream.zeros(250_000)?);
    let (mut noise, mut first) = (busy.zeros::<f32>(1 << 20)?, Vec::new());
    for run in 0..if device.info().checked { 2 } else { 100 } {
        Fill::launch(&busy, FillArgs::new(1.0, noise.slice_mut(..run << 13)?))?;
        Scan::launch(&stream, ScanArgs::new(&x, &mut y))?;
        let sums = stream.download(&y)?;
        if run == 0 {
            first = sums.clone();
        }
        assert!(sums == first, "run {run} differs");
    }
    assert!((first[249_999] - 25_000.0).abs() < 0.05, "{}", first[249_999]);
    Ok(())
}

#[test]
fn each_replay_deals_its_tickets_anew() -> Result<()> {
    for device in devices() {
        let (stream, len) = (device.stream()?, 3 * 11_264);
        let (x, mut y) = (stream.upload(&vec![1i32; len])?, stream.zeros(len)?);
        let graph = stream.capture(|stream| Scan::launch(stream, ScanArgs::new(&x, &mut y)))?;
        for _ in 0..2 {
            Fill::launch(&stream, FillArgs::new(0, &mut y))?;
            stream.replay(&graph)?;
            assert!(stream.download(&y)?.into_iter().eq(1..=len as i32), "on {device}");
        }
    }
    Ok(())
}

#[test]
fn refusals() {
    assert_says(
        Scan::run(ScanArgs::new(&[1; 3], &mut [0; 2])),
        &["Scan<i32>: `x` is [3] and `y` is [2]"],
    );
    assert_says(Scan::run(ScanArgs::in_place(&mut [0; 2]).axis(1)), &["`axis` is 1"]);
}

for_types!(sanitized_products_and_extremes_in_either_direction);
fn sanitized_products_and_extremes_in_either_direction<T: Exact>() {
    use Reduction::*;
    let cases = [
        (Product, [1, 9000], 1, true),
        (Min, [300, 9], 0, false),
        (Max, [5, 70], 1, true),
        (Sum, [40, 3], 0, true),
    ];
    in_turn(
        Property::new().variants_due(has_tiles),
        &cases,
        |case, &(reduction, shape, axis, reverse)| {
            let [one, minus_one] = [T::one(), T::zero().minus(T::one())];
            let values = match reduction {
                Product if T::IS_FLOAT => Values::integers(1..=1).with([minus_one]),
                Product => Values::integers(3..=3).with([minus_one, one]),
                Sum => Values::integers(1..=3),
                _ => Values::any(),
            };
            let combine = |a: T, b: T| match reduction {
                Product => a.times(b),
                Sum => a.plus(b),
                _ if a.partial_cmp(&b).is_none() => a.plus(b),
                _ => {
                    if is_below(a, b) == (reduction == Min) {
                        a
                    } else {
                        b
                    }
                }
            };
            let x = case.input::<T>("x", strided(shape), values);
            let results = x.map_lanes(axis, |lane| {
                let mut lane = lane.to_vec();
                if reverse {
                    (1..lane.len()).rev().for_each(|i| lane[i - 1] = combine(lane[i], lane[i - 1]));
                } else {
                    (1..lane.len()).for_each(|i| lane[i] = combine(lane[i - 1], lane[i]));
                }
                lane
            });
            let y = case.output::<T>("y", strided(shape), |at| results[at]);
            case.launch::<Scan<T>>(|on| {
                let args =
                    ScanArgs::new(on.view(&x), on.view_mut(&y)).axis(axis).reduction(reduction);
                if reverse { args.reverse() } else { args }
            })
        },
    );
}

#[test]
fn an_exclusive_scan_starts_with_the_identity() -> Result<()> {
    let scan = |reduction| {
        let mut x = [3.0f32, 2.0];
        Scan::run(ScanArgs::in_place(&mut x).reduction(reduction).exclusive()).map(|()| x)
    };
    assert_eq!(scan(Reduction::Product)?, [1.0, 3.0]);
    assert_eq!(scan(Reduction::Max)?, [f32::NEG_INFINITY, 3.0]);
    assert_says(scan(Reduction::Mean), &["`reduction` is `Mean`"]);
    Ok(())
}
