//! `ScalarAdd`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;

fn check<T: Exact>(property: Property) {
    property.check((map_lengths::<T>(), elements::<T>()), |case, (len, scalar)| {
        let x = case.input::<T>("x", packed([len]), Values::any());
        let y = case.output::<T>("y", packed([len]), |at| x[at].plus(scalar));
        case.launch::<ScalarAdd<T>>(|on| ScalarAddArgs::new(on.slice(&x), scalar, on.slice_mut(&y)))
    });
}

for_types!(matches_the_reference);
fn matches_the_reference<T: Exact>() {
    check::<T>(Property::new().cases(24));
}

#[test]
fn sanitized_halves() {
    check::<bf16>(briefly());
}

#[test]
fn lengths_must_match() {
    let refusal = ScalarAdd::run(ScalarAddArgs::new(&[1u8; 2], 1, &mut [0; 3]));
    assert_says(refusal, &["ScalarAdd<u8>: `x` has 2", "`y` has 3"]);
}

#[test]
fn sanitized_in_place() {
    briefly().check(map_lengths::<i32>(), |case, len| {
        let old = case.array::<i32>([len], Values::any());
        let x = case.in_place("x", packed([len]), &old, |at| old[at].wrapping_add(5));
        case.launch::<ScalarAdd<i32>>(|on| ScalarAddArgs::in_place(on.slice_mut(&x), 5))
    });
}
