//! `VectorMul`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;

fn multiply<T: Exact>(
    case: &mut Case<'_>,
    [a, b, c]: [Placement; 3],
    values: [Values<T>; 2],
) -> Outcome {
    let [first, second] = values;
    let (a, b) = (case.input("a", a, first), case.input("b", b, second));
    let c = case.output::<T>("c", c, |at| a[at].times(b[at]));
    case.launch::<VectorMul<T>>(|on| {
        VectorMulArgs::new(on.slice(&a), on.slice(&b), on.slice_mut(&c))
    })
}

fn on_any_values<T: Exact>(case: &mut Case<'_>, len: usize) -> Outcome {
    multiply::<T>(case, [len; 3].map(|len| packed([len])), [Values::any(), Values::any()])
}

for_types!(matches_the_reference);
fn matches_the_reference<T: Exact>() {
    Property::new().cases(24).check(map_lengths::<T>(), on_any_values::<T>);
}

for_types!(every_pair_of_special_values);
fn every_pair_of_special_values<T: Exact>() {
    let specials = special_values::<T>();
    let pairs = specials.iter().flat_map(|&a| specials.iter().map(move |&b| (a, b)));
    let (a, b): (Vec<_>, Vec<_>) = pairs.unzip();
    let placements = [a.len(); 3].map(|len| packed([len]));
    Property::new()
        .example(|case| multiply(case, placements.clone(), [&a[..], &b].map(Values::given)));
}

#[test]
fn sanitized_wide_and_narrow_elements() {
    briefly().check(map_lengths::<f32>(), on_any_values::<f32>);
    briefly().check(map_lengths::<u8>(), on_any_values::<u8>);
}

#[test]
fn lengths_must_match() {
    let (long, short, mut c) = ([1; 3], [1; 2], [0; 3]);
    assert_says(
        VectorMul::run(VectorMulArgs::new(&short, &long, &mut c)),
        &["VectorMul<i32>: `a` has 2", "`c` has 3"],
    );
    assert_says(VectorMul::run(VectorMulArgs::new(&long, &short, &mut c)), &["`b` has 2"]);
    assert_eq!(c, [0; 3]);
}
