//! `Gather`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// With an index past each end of the table among the others.
fn gathers<T: Element, I: Element>(property: Property) {
    property.check((0..=5usize, 0..=9usize, shapes(0..=4, 200)), |case, (rows, count, row)| {
        let table = case.input::<T>("table", strided([&[rows], &row[..]].concat()), Values::any());
        let indices = case.input::<I>(
            "indices",
            packed([count]),
            Values::integers(-1..=rows as i32).with(special_values()),
        );
        let source = |i: usize| indices[[i]].to_usize().filter(|&index| index < rows);
        let y = case.output::<T>("y", strided([&[count], &row[..]].concat()), |at| {
            Expected::bits(
                source(at[0]).map_or(T::zero(), |index| table[[&[index], &at[1..]].concat()]),
            )
        });
        let bad = (0..count).filter(|&i| source(i).is_none() && !row.contains(&0)).count();
        let tally = case
            .in_place("bad_count", packed([1]), &Array::from_fn([1], |_| 10), |_| 10 + bad as i64);
        case.launch::<Gather<T, I>>(|on| {
            GatherArgs::new(on.view(&table), on.slice(&indices), on.view_mut(&y))
                .bad_count(on.slice_mut(&tally))
        })
    });
}

for_types!(matches_the_reference: u8 i16 f32 u64);
fn matches_the_reference<T: Element>() {
    gathers::<T, i64>(Property::new().cases(12));
}

#[test]
fn sanitized_narrow_indices() {
    gathers::<bf16, i32>(briefly());
    gathers::<f32, u32>(briefly());
}

#[test]
fn a_bad_index_is_an_error_that_names_it() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (table, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros::<i32>(3)?);
    let indices = stream.upload(&[2, -1, 3])?;
    let mut gather =
        |stream: &Stream| Gather::launch(stream, GatherArgs::new(&table, &indices, &mut y));
    assert_says(gather(&stream), &["Gather<i32, i32>: `indices[1]` is -1, but `table` has 3 rows"]);
    assert_says(stream.capture(gather), &["give it a `bad_count`"]);
    assert_eq!(stream.download(&y)?, [3, 0, 0]);
    assert_says(Gather::run(GatherArgs::new(&[1], &[1u32], &mut [0])), &["`indices[0]` is 1"]);
    assert_says(
        Gather::run(GatherArgs::new(&[1], &[0u8], &mut [0])),
        &["must be i32, u32, i64 or u64"],
    );
    assert_says(Gather::run(GatherArgs::new(&[1], &[0], &mut [0; 2])), &["`y` is [2]"]);
    Ok(())
}

#[test]
fn along_any_axis() {
    let cases =
        shapes(1..=4, 300).prop_flat_map(|shape| (Just(shape.clone()), 0..shape.len(), 0..=9usize));
    Property::new().cases(16).check(cases, |case, (mut shape, axis, count)| {
        shape[axis] += 1;
        let table = case.input::<bool>("table", strided(&shape), Values::any());
        let indices = case.input::<u64>(
            "indices",
            packed([count]),
            Values::integers(0..=shape[axis] as i32 - 1),
        );
        shape[axis] = count;
        let y = case.output::<bool>("y", strided(&shape), |at| {
            table[[&at[..axis], &[indices[[at[axis]]] as usize], &at[axis + 1..]].concat()]
        });
        case.launch::<Gather<bool, u64>>(|on| {
            GatherArgs::new(on.view(&table), on.slice(&indices), on.view_mut(&y)).axis(axis)
        })
    });
}
