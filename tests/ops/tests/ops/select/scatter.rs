//! `Scatter` and `GatherElements`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::sort::along;
use crate::exact::Exact;
use crate::harness::*;

/// A shape, its indexed axis, that axis's other length, and whether whole rows move.
fn indexed() -> impl Strategy<Value = (Vec<usize>, usize, usize, bool)> {
    shapes(1..=4, 300).prop_flat_map(|shape| {
        (Just(shape.clone()), 0..shape.len(), 0..=6usize, proptest::bool::ANY)
    })
}

/// With one past each end among them. Gives the number of those too.
fn indices<I: Element>(case: &mut Case<'_>, shape: &[usize], len: usize) -> (Input<I>, i64) {
    let drawn = case.array::<I>(shape, Values::integers(-1..=len as i32).with(special_values()));
    let bad = drawn.as_slice().iter().filter(|it| it.to_usize().is_none_or(|it| it >= len)).count();
    (case.input("indices", strided(shape), Values::given(drawn.as_slice())), bad as i64)
}

/// `finish` gets an element of `y`, and those of `x` that go to it.
fn scatter<T: Storage, I: Element>(
    case: &mut Case<'_>,
    (shape, axis, len, in_rows): (Vec<usize>, usize, usize, bool),
    (values, adds): (Values<T>, bool),
    finish: impl Fn(T, Vec<T>) -> Expected<T>,
) -> Outcome {
    let x = case.input::<T>("x", strided(&shape), values.clone());
    let (indices, bad) =
        indices::<I>(case, if in_rows { &shape[axis..=axis] } else { &shape }, len);
    let old = case.array(along(&shape, axis, len), values);
    let y = case.in_place("y", strided(old.shape()), &old, |at| {
        let index = |i| indices[if in_rows { vec![i] } else { along(at, axis, i) }];
        let sources = (0..shape[axis]).filter(|&i| index(i).to_usize() == Some(at[axis]));
        finish(old[at], sources.map(|i| x[along(at, axis, i)]).collect())
    });
    let bad = if shape.contains(&0) { 0 } else { bad };
    let tally = case.in_place("bad_count", packed([1]), &Array::from_fn([1], |_| 10), |_| 10 + bad);
    case.launch::<Scatter<T, I>>(|on| {
        let args = ScatterArgs::new(on.view(&x), on.view(&indices), on.view_mut(&y)).axis(axis);
        if adds { args.accumulate() } else { args }.bad_count(on.slice_mut(&tally))
    })
}

for_types!(sanitized_the_last_wins_and_keeps_its_bits: bool i16 f16 f32 i64);
fn sanitized_the_last_wins_and_keeps_its_bits<T: Storage>() {
    briefly().check(indexed(), |case, drawn| {
        scatter::<T, i32>(case, drawn, (Values::any(), false), |old, new| {
            Expected::bits(*new.last().unwrap_or(&old))
        })
    });
}

for_types!(sums_of_floats_are_wide: f32 f64 f16 bf16);
fn sums_of_floats_are_wide<T: Float>() {
    Property::new().cases(8).check(indexed(), |case, drawn| {
        scatter::<T, i64>(case, drawn, (Values::within(-1.0..=1.0), true), |old, new| {
            new.into_iter().chain([old]).map(Real::from).sum::<Real>().into()
        })
    });
}

for_types!(sanitized_long_runs_are_added_in_chunks: i8 u64);
fn sanitized_long_runs_are_added_in_chunks<T: Exact>() {
    let cases =
        [(vec![300, 3], 0, 2, true), (vec![2, 700], 1, 3, false), (vec![14_000], 0, 1, true)];
    in_turn(Property::new(), &cases[..2 + size_of::<T>() / 8], |case, drawn| {
        scatter::<T, u32>(case, drawn.clone(), (Values::any(), true), |old, new| {
            new.into_iter().fold(old, T::plus).into()
        })
    });
}

fn gathers<T: Storage, I: Element>(property: Property) {
    property.check(indexed(), |case, (shape, axis, len, _)| {
        let x = case.input::<T>("x", strided(along(&shape, axis, len)), Values::any());
        let (indices, bad) = indices::<I>(case, &shape, len);
        let y = case.output::<T>("y", strided(&shape), |at| {
            let index = indices[at].to_usize().filter(|&index| index < len);
            Expected::bits(index.map_or(T::default(), |index| x[along(at, axis, index)]))
        });
        let tally =
            case.in_place("bad_count", packed([1]), &Array::from_fn([1], |_| 10), |_| 10 + bad);
        case.launch::<GatherElements<T, I>>(|on| {
            GatherElementsArgs::new(on.view(&x), on.view(&indices), on.view_mut(&y))
                .axis(axis)
                .bad_count(on.slice_mut(&tally))
        })
    });
}

#[test]
fn sanitized_each_element_is_gathered_by_its_own_index() {
    gathers::<bool, i32>(briefly());
    gathers::<bf16, u32>(briefly());
    gathers::<f32, i64>(briefly());
    gathers::<f64, u64>(briefly());
}

#[test]
fn a_thousand_ones_and_a_bad_index() -> Result<()> {
    for device in devices() {
        let mut y = [bf16::ZERO];
        Scatter::run_on(
            device,
            ScatterArgs::new(&[bf16::ONE; 1000], &[0; 1000], &mut y).accumulate(),
        )?;
        assert_eq!(y, [bf16::from_f32(1000.0)]);
        let mut bad = [0];
        Scatter::run_on(device, ScatterArgs::new(&[1; 5], &[9], &mut [0; 3]).bad_count(&mut bad))?;
        assert_eq!(bad, [1]);
    }
    let (x, indices, mut y) = ([1, 2, 3, 4], [0, 1, 1, -2], [0; 4]);
    let (x, indices) = (x.view([2, 2])?, indices.view([2, 2])?);
    let refused = Scatter::run(ScatterArgs::new(x, indices, y.view_mut([2, 2])?));
    assert_says(refused, &["`indices[1, 1]` is -2, but axis 1 of `y` has 2 elements"]);
    let refused =
        GatherElements::run(GatherElementsArgs::new(x, indices, y.view_mut([2, 2])?).axis(0));
    assert_says(refused, &["`indices[1, 1]` is -2, but axis 0 of `x` has 2 elements"]);
    assert_says(
        Scatter::run(ScatterArgs::new(x, indices, y.view_mut([4, 1])?)),
        &["only in axis 1"],
    );
    assert_says(Scatter::run(ScatterArgs::new(&[1; 3], &[0; 2], &mut y)), &["`indices` is 2"]);
    assert_says(
        Scatter::run(ScatterArgs::new(&[true], &[0], &mut [false]).accumulate()),
        &["no sums"],
    );
    Ok(())
}

#[test]
fn it_can_be_captured() {
    replays_alike(4096, |stream, x, y| {
        let (x, mut indices, mut bad) =
            (x.slice(..500)?, stream.scratch::<i32>(500)?, stream.zeros(1)?);
        Cast::launch(stream, CastArgs::new(x, &mut indices))?;
        Scatter::launch(stream, ScatterArgs::new(x, &indices, y).accumulate().bad_count(&mut bad))
    });
}
