//! `Sort`.

use std::cmp::Ordering;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// The indices of a lane in its stable order.
pub fn order_of<T: Storage>(lane: &[T], descending: bool) -> Vec<usize> {
    let is_nan = |x: T| x.partial_cmp(&x).is_none();
    let rising = |a: T, b: T| a.partial_cmp(&b).unwrap_or(is_nan(a).cmp(&is_nan(b)));
    let mut order = Vec::from_iter(0..lane.len());
    let turn = if descending { Ordering::reverse } else { std::convert::identity };
    order.sort_by(|&a, &b| turn(rising(lane[a], lane[b])));
    order
}

/// Many ties, or any bits.
pub fn keys<T: Storage>(has_ties: bool) -> Values<T> {
    if has_ties { Values::integers(-3..=3).with(special_values()) } else { Values::any() }
}

pub fn along(at: &[usize], axis: usize, index: usize) -> Vec<usize> {
    [&at[..axis], &[index], &at[axis + 1..]].concat()
}

#[derive(Debug, Clone, Copy)]
enum Wanted {
    Keys,
    Indices,
    KeysAndIndices,
    Pairs,
    All,
}

fn sort<T: Storage, V: Storage>(
    case: &mut Case<'_>,
    (shape, axis): (&[usize], usize),
    place: fn(Vec<usize>) -> Placement,
    (wanted, descending, has_ties): (Wanted, bool, bool),
) -> Outcome {
    use Wanted::*;
    let place = || place(shape.to_vec());
    let (x, values) = (
        case.input::<T>("x", place(), keys(has_ties)),
        case.input::<V>("values", place(), Values::any()),
    );
    let order = x.map_lanes(axis, |lane| order_of(lane, descending));
    let source = |at: &[usize]| along(at, axis, order[at]);
    let y = (!matches!(wanted, Indices))
        .then(|| case.output("y", place(), |at: &[usize]| Expected::bits(x[source(at)])));
    let indices = matches!(wanted, Indices | KeysAndIndices | All)
        .then(|| case.output("indices", place(), |at: &[usize]| order[at] as i64));
    let sorted = matches!(wanted, Pairs | All).then(|| {
        case.output("sorted_values", place(), |at: &[usize]| Expected::bits(values[source(at)]))
    });
    macro_rules! arguments {
        ($on:ident) => {{
            let args = match (&y, &indices) {
                (Some(y), None) => SortArgs::new($on.view(&x), $on.view_mut(y)),
                (Some(y), Some(it)) => {
                    SortArgs::new($on.view(&x), $on.view_mut(y)).indices($on.view_mut(it))
                }
                (None, it) => SortArgs::argsort($on.view(&x), $on.view_mut(it.as_ref().unwrap())),
            };
            if descending { args.descending() } else { args }.axis(axis)
        }};
    }
    match &sorted {
        None => case.launch::<Sort<T>>(|on| arguments!(on)),
        Some(sorted) => case.launch::<Sort<T, V>>(|on| {
            arguments!(on).values(on.view(&values), on.view_mut(sorted))
        }),
    }
}

fn options() -> impl Strategy<Value = (Wanted, bool, bool)> {
    use Wanted::*;
    let wanted = proptest::sample::select(&[Keys, Indices, KeysAndIndices, Pairs, All][..]);
    (wanted, proptest::bool::ANY, proptest::bool::ANY)
}

/// A radix sort of a few keys costs the checker as much as one of a tile, so these have many lines.
fn short_lines() -> impl Strategy<Value = (Vec<usize>, usize)> {
    let shapes = (lengths(0..=70), lengths(1..=4), lengths(17..=20));
    (shapes, 0..3usize).prop_map(|((len, some, many), axis)| {
        let mut shape = vec![some, many];
        shape.insert(axis, len);
        (shape, axis)
    })
}

for_types!(short_lines_at_any_strides: f32 f64 f16 bf16 i8 u16 i32 u32 i64 u64 bool);
fn short_lines_at_any_strides<T: Storage>() {
    with_any_variants()
        .cases(5)
        .check((short_lines(), options()), |case, ((shape, axis), options)| {
            sort::<T, i16>(case, (&shape, axis), strided, options)
        });
}

#[test]
fn sanitized_every_variant() {
    let cases = [(700, Wanted::KeysAndIndices, true), (4096, Wanted::Keys, false)];
    in_turn(Property::new(), &cases, |case, &(len, wanted, descending)| {
        sort::<bf16, u8>(case, (&[len], 0), packed, (wanted, descending, descending))
    });
}

#[test]
fn sanitized_several_tiles_with_values() {
    with_any_variants().example(|case| {
        sort::<i8, f64>(case, (&[2, 7680 + 1], 1), packed, (Wanted::Pairs, true, false))
    });
    with_any_variants().example(|case| {
        sort::<f16, f32>(case, (&[2 * 7680], 0), packed, (Wanted::Pairs, false, false))
    });
}

#[test]
fn long_lines_of_floats_take_four_passes_or_eight() {
    with_any_variants().example(|case| {
        sort::<f32, u8>(case, (&[7700], 0), strided, (Wanted::Indices, true, false))
    });
    with_any_variants()
        .example(|case| sort::<f64, u8>(case, (&[4100], 0), strided, (Wanted::All, false, false)));
}

#[test]
fn long_columns_and_long_wide_lines() {
    with_any_variants().example(|case| {
        sort::<u8, u8>(case, (&[4100, 2], 0), strided, (Wanted::KeysAndIndices, false, false))
    });
    with_any_variants().example(|case| {
        sort::<i64, u8>(case, (&[17, 300], 1), packed, (Wanted::Keys, true, false))
    });
}

/// The second portion is part of a tile, and the third is empty.
#[test]
fn portions_hand_their_offsets_on() {
    with_any_variants().example(|case| {
        let x = case.input::<u16>("x", packed([7680 + 99]), Values::any());
        let order = order_of(&Vec::from_iter(x.as_slice().iter().map(|x| x % 512)), false);
        let y = case.output::<u16>("y", packed(x.shape()), |at| x[[order[at[0]]]]);
        case.launch_configurations::<Sort<u16>>(
            |it| it.setting("portion") < Some(7000),
            |on| SortArgs::new(on.view(&x), on.view_mut(&y)).low_bits(9),
        )
    });
}

#[test]
fn many_tiles_on_all_cores() -> Result<()> {
    let x = Vec::from_iter((0..300_000u32).map(|i| i.wrapping_mul(2_654_435_761) as i32 >> 9));
    let mut indices = vec![0; x.len()];
    Sort::run(SortArgs::argsort(&x, &mut indices))?;
    assert!(indices.iter().map(|&i| i as usize).eq(order_of(&x, false)));
    Ok(())
}

#[test]
fn zeros_are_equal_and_nans_are_greatest() -> Result<()> {
    let (x, mut indices) = ([f32::NAN, 0.0, -f32::NAN, -0.0, f32::NEG_INFINITY, 1.0], [0; 6]);
    for device in devices() {
        Sort::run_on(device, SortArgs::argsort(&x, &mut indices))?;
        assert_eq!(indices, [4, 1, 3, 5, 0, 2]);
        Sort::run_on(device, SortArgs::argsort(&x, &mut indices).descending())?;
        assert_eq!(indices, [0, 2, 5, 1, 3, 4]);
        Sort::run_on(device, SortArgs::argsort(x.view([2, 3])?.t(), &mut indices).whole())?;
        assert_eq!(indices, [3, 1, 2, 5, 0, 4]);
    }
    Ok(())
}

#[test]
fn it_can_be_captured() {
    replays_alike(9000, |stream, x, indices| Sort::launch(stream, SortArgs::argsort(x, indices)));
}

#[test]
fn refusals() {
    assert_says(Sort::run(SortArgs::new(&[1; 3], &mut [0; 2])), &["`y` is [2] and `x` is [3]"]);
    assert_says(Sort::run(SortArgs::new(&[1], &mut [0]).axis(1)), &["`axis` is 1"]);
    assert_says(Sort::run(SortArgs::new(&[1], &mut [0]).low_bits(8)), &["i32 is not unsigned"]);
    assert_says(Sort::run(SortArgs::new(&[1u8], &mut [0]).low_bits(9)), &["`low_bits` is 9"]);
    assert_says(
        Sort::run(SortArgs::new(&[1], &mut [0]).values(&[1; 2], &mut [0])),
        &["`values` is [2]"],
    );
}
