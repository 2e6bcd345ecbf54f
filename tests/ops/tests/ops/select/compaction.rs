//! `Select`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn select<T: Storage>(case: &mut Case<'_>, shape: &[usize], room: usize) -> Outcome {
    let x = case.input::<T>("x", strided(shape), Values::any());
    let mask = case.input::<bool>("mask", strided(shape), Values::any());
    let kept = Vec::from_iter((0..mask.as_slice().len()).filter(|&i| mask.as_slice()[i]));
    let y = case.output::<T>("y", strided([room]), |at| {
        kept.get(at[0]).map_or(Expected::untouched(), |&i| Expected::bits(x.as_slice()[i]))
    });
    let indices = case.output::<i64>("indices", strided([room / 2]), |at| {
        kept.get(at[0]).map_or(Expected::untouched(), |&i| (i as i64).into())
    });
    let count = case.output::<i64>("count", packed([1]), |_| kept.len() as i64);
    case.launch::<Select<T>>(|on| {
        SelectArgs::new(on.view(&x), on.view(&mask), on.view_mut(&y), on.slice_mut(&count))
            .indices(on.view_mut(&indices))
    })
}

for_types!(as_many_as_fit_are_kept_in_order: bool f16 f32 u64);
fn as_many_as_fit_are_kept_in_order<T: Storage>() {
    Property::new()
        .cases(6)
        .check((shapes(0..=4, 900), lengths(0..=600)), |case, (shape, room)| {
            select::<T>(case, &shape, room)
        });
}

#[test]
fn sanitized_several_tiles() {
    // The longer tiles are for an input that fills a checked device.
    for len in [2 * 6144 + 5, 4 * 12_288 + 700] {
        Property::new().example(|case| select::<f32>(case, &[len], 9000));
    }
}

/// Over a wave of tiles, so that a block may have to look back twice.
#[test]
fn nonzero_of_many_tiles() -> Result<()> {
    let mask = Vec::from_iter((0..34 * 12_288).map(|i| i % 1001 == 0));
    for device in devices().iter().filter(|it| !it.info().checked || it.info().id == "cpu-checked")
    {
        let (mut indices, mut count) = ([0; 418], [0]);
        Select::run_on(device, SelectArgs::nonzero(&mask, &mut indices, &mut count))?;
        assert!(
            count == [418] && indices.into_iter().eq((0..418).map(|i| 1001 * i)),
            "on {device}"
        );
    }
    Ok(())
}

#[test]
fn it_can_be_captured() {
    replays_alike(9000, |stream, x, y| {
        let (mut mask, mut count) = (stream.scratch(9000)?, stream.scratch(1)?);
        Compare::launch(stream, CompareArgs::new(Comparison::Gt, x, 2000.0, &mut mask))?;
        Select::launch(stream, SelectArgs::new(x, &mask, y, &mut count))
    });
}

#[test]
fn refusals() -> Result<()> {
    assert_says(
        Select::run(SelectArgs::new(&[1; 3], &[true; 2], &mut [0], &mut [0])),
        &["`mask` is 2"],
    );
    assert_says(
        Select::run(SelectArgs::new(&[1], &[true], &mut [0], &mut [0; 2])),
        &["`count` has 2"],
    );
    assert_says(
        Select::run(SelectArgs::new(&[1], &[true], [0].view_mut([1, 1])?, &mut [0])),
        &["needs one axis"],
    );
    Ok(())
}
