//! `TopK`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::sort::{along, keys, order_of};
use crate::harness::*;

fn top<T: Storage>(
    case: &mut Case<'_>,
    x: Input<T>,
    [axis, k]: [usize; 2],
    smallest: bool,
) -> Outcome {
    let (order, shape) =
        (x.map_lanes(axis, |lane| order_of(lane, !smallest)), along(x.shape(), axis, k));
    let y =
        case.output::<T>("y", strided(&shape), |at| Expected::bits(x[along(at, axis, order[at])]));
    let indices = case.output::<i64>("indices", strided(&shape), |at| order[at] as i64);
    // The sort that `radix` is has tests of its own, and is slow under the checker.
    case.submit(|stream, on| {
        let args = TopKArgs::new(on.view(&x), on.view_mut(&y)).indices(on.view_mut(&indices));
        TopK::launch(stream, if smallest { args.smallest() } else { args }.axis(axis))
    })
}

for_types!(it_is_the_start_of_the_order: f32 f64 bf16 i8 u32);
fn it_is_the_start_of_the_order<T: Storage>() {
    let ks = proptest::prop_oneof![0..=8usize, lengths(9..=70)];
    let cases =
        (lengths(1..=1300), 1..=5usize, ks, 0..2usize, proptest::bool::ANY, proptest::bool::ANY);
    Property::new().cases(8).check(cases, |case, (len, lines, k, axis, smallest, has_ties)| {
        let x = case.input::<T>("x", strided(along(&[lines; 2], axis, len)), keys(has_ties));
        top(case, x, [axis, k.min(len)], smallest)
    });
}

for_types!(sanitized_long_lines_go_by_groups: f64 f32 f16 u8);
fn sanitized_long_lines_go_by_groups<T: Storage>() {
    let cases = [(1, 5, false), (2, 11, true)];
    in_turn(Property::new(), &cases, |case, &(lines, k, has_ties)| {
        let x =
            case.input::<T>("x", rows([lines, 4099 + 1024 * k / size_of::<T>()]), keys(has_ties));
        top(case, x, [1, k], has_ties)
    });
}

/// Each candidate beats all before it, so the room fills again and again.
#[test]
fn sanitized_rising_keys_and_many_lines() {
    in_turn(Property::new(), &[[1, 9000, 600], [70, 600, 9]], |case, &[lines, len, k]| {
        let rising = Vec::from_iter((0..lines * len).map(|i| i as i32 / 3));
        let x = case.input("x", packed([lines, len]), Values::given(rising));
        top(case, x, [1, k], false)
    });
}

#[test]
fn every_variant() {
    in_turn(Property::new(), &[[40, 3], [4100, 2100]], |case, &[len, k]| {
        let x = case.input::<i8>("x", strided([len, 1]), Values::any());
        let order = order_of(x.as_slice(), true);
        let y = case.output::<i8>("y", strided([k, 1]), |at| x[[order[at[0]], 0]]);
        let indices = case.output::<i64>("indices", strided([k, 1]), |at| order[at[0]] as i64);
        case.launch::<TopK<i8>>(|on| {
            TopKArgs::new(on.view(&x), on.view_mut(&y)).indices(on.view_mut(&indices)).axis(0)
        })
    });
}

#[test]
fn groups_of_groups_and_near_equal_candidates() -> Result<()> {
    let (mut y, mut indices) = ([0.0; 3], [0; 3]);
    let x = Vec::from_iter((0..10_000).map(|i| 1.0 + i as f32 * f32::EPSILON));
    for device in devices() {
        TopK::run_on(device, TopKArgs::new(&x, &mut y).indices(&mut indices))?;
        assert_eq!(indices, [9999, 9998, 9997]);
        TopK::run_on(device, TopKArgs::new(&[f32::NAN; 8], &mut y).indices(&mut indices))?;
        assert_eq!(indices, [0, 1, 2]);
    }
    let x = Vec::from_iter((0..400_000u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 18) as f32));
    let (mut y, mut indices) = ([0.0; 12], [0; 12]);
    TopK::run(TopKArgs::new(&x, &mut y).indices(&mut indices))?;
    assert_eq!(indices.map(|i| i as usize), order_of(&x, true)[..12]);
    Ok(())
}

#[test]
fn it_can_be_captured() {
    replays_alike(10, |stream, x, y| TopK::launch(stream, TopKArgs::new(x, y)));
}

#[test]
fn refusals() {
    assert_says(
        TopK::run(TopKArgs::new(&[1; 2], &mut [0; 3])),
        &["`y` asks for 3, but axis 0 of `x` has 2"],
    );
    assert_says(
        TopK::run(TopKArgs::new(&[1; 2], &mut [0]).indices(&mut [0; 2])),
        &["`indices` is [2]"],
    );
}
