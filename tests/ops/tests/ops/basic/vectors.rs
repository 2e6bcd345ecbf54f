//! `VectorAdd` and `VectorMul`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;

fn add<T: Exact>(
    case: &mut Case<'_>,
    [a, b, c]: [Placement; 3],
    values: [Values<T>; 2],
) -> Outcome {
    let [first, second] = values;
    let (a, b) = (case.input("a", a, first), case.input("b", b, second));
    let c = case.output::<T>("c", c, |at| a[at].plus(b[at]));
    case.launch_at_any_geometry::<VectorAdd<T>>(|on| {
        VectorAddArgs::new(on.slice(&a), on.slice(&b), on.slice_mut(&c))
    })
}

fn multiply<T: Exact>(case: &mut Case<'_>, len: usize, [first, second]: [Values<T>; 2]) -> Outcome {
    let (a, b) = (case.input("a", packed([len]), first), case.input("b", packed([len]), second));
    let c = case.output::<T>("c", packed([len]), |at| a[at].times(b[at]));
    case.launch::<VectorMul<T>>(|on| {
        VectorMulArgs::new(on.slice(&a), on.slice(&b), on.slice_mut(&c))
    })
}

fn multiply_any<T: Exact>(case: &mut Case<'_>, len: usize) -> Outcome {
    multiply::<T>(case, len, [Values::any(), Values::any()])
}

fn on_any_values<T: Exact>(case: &mut Case<'_>, len: usize) -> Outcome {
    add::<T>(case, [len; 3].map(|len| packed([len])), [Values::any(), Values::any()])
}

for_types!(matches_the_reference);
fn matches_the_reference<T: Exact>() {
    Property::new().cases(24).check(map_lengths::<T>(), on_any_values::<T>);
    Property::new().cases(24).check(map_lengths::<T>(), multiply_any::<T>);
}

for_types!(every_pair_of_special_values);
fn every_pair_of_special_values<T: Exact>() {
    let specials = special_values::<T>();
    let pairs = specials.iter().flat_map(|&a| specials.iter().map(move |&b| (a, b)));
    let (a, b): (Vec<_>, Vec<_>) = pairs.unzip();
    let placements = [a.len(); 3].map(|len| packed([len]));
    Property::new().example(|case| add(case, placements.clone(), [&a[..], &b].map(Values::given)));
    Property::new().example(|case| multiply(case, a.len(), [&a[..], &b].map(Values::given)));
}

#[test]
fn sanitized_wide_and_narrow_elements() {
    briefly().check(map_lengths::<f32>(), on_any_values::<f32>);
    briefly().check(map_lengths::<u8>(), on_any_values::<u8>);
    briefly().check(map_lengths::<f32>(), multiply_any::<f32>);
    briefly().check(map_lengths::<u8>(), multiply_any::<u8>);
}

#[test]
fn lengths_must_match() {
    let (long, short, mut c) = ([1; 3], [1; 2], [0; 3]);
    assert_says(
        VectorAdd::run(VectorAddArgs::new(&short, &long, &mut c)),
        &["VectorAdd<i32>: `a` has 2", "`c` has 3"],
    );
    assert_says(VectorAdd::run(VectorAddArgs::new(&long, &short, &mut c)), &["`b` has 2"]);
    assert_says(
        VectorMul::run(VectorMulArgs::new(&short, &long, &mut c)),
        &["VectorMul<i32>: `a` has 2"],
    );
    assert_says(VectorMul::run(VectorMulArgs::new(&long, &short, &mut c)), &["`b` has 2"]);
    assert_eq!(c, [0; 3]);
}

for_types!(each_operand_at_each_offset: f32 f16 u8);
/// A width chosen from one operand's address is wrong for the others.
fn each_operand_at_each_offset<T: Exact>() {
    let one_moved = |offset| [[offset, 0, 0], [0, offset, 0], [0, 0, offset], [offset; 3]];
    for offsets in (0..=8).flat_map(one_moved) {
        let placements = offsets.map(|offset| packed([1027]).offset(offset));
        Property::new()
            .example(|case| add::<T>(case, placements.clone(), [Values::any(), Values::any()]));
    }
}

#[test]
fn one_buffer_can_be_both_inputs() {
    Property::new().cases(8).check(map_lengths::<u32>(), |case, len| {
        let x = case.input::<u32>("x", packed([len + 1]), Values::any());
        let c = case.output::<u32>("c", packed([len]), |at| x[at].plus(x[[at[0] + 1]]));
        case.submit(|stream, on| {
            let (a, b) = (on.slice(&x).slice(..len)?, on.slice(&x).slice(1..)?);
            VectorAdd::launch(stream, VectorAddArgs::new(a, b, on.slice_mut(&c)))
        })
    });
}

#[test]
fn one_half_of_a_buffer_can_be_the_output_of_the_other() {
    Property::new().cases(8).check(map_lengths::<u8>(), |case, len| {
        let old = case.array::<u8>([2 * len], Values::any());
        let x = case.in_place("x", packed([2 * len]), &old, |at| match at[0].checked_sub(len) {
            Some(i) => Expected::exactly(old[[i]].plus(old[[i]])),
            None => Expected::untouched(),
        });
        case.submit(|stream, on| {
            let (front, back) = on.slice_mut(&x).split_at(len)?;
            VectorAdd::launch(stream, VectorAddArgs::new(&front, &front, back))
        })
    });
}
