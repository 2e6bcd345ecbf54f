//! `Iota`.

use tilekit::ops::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;

fn check<T: Exact>(property: Property) {
    let strategy = (map_lengths::<T>(), elements::<T>(), elements::<T>());
    property.check(strategy, |case, (len, start, step)| {
        let y = case.output::<T>("y", packed([len]), |at| start.ramp(at[0], step));
        case.launch::<Iota<T>>(|on| IotaArgs::new(on.slice_mut(&y)).start(start).step(step))
    });
}

for_types!(matches_the_reference);
fn matches_the_reference<T: Exact>() {
    check::<T>(Property::new().cases(24));
}

#[test]
fn it_counts_from_zero_by_default_and_wraps() {
    Property::new().example(|case| {
        let y = case.output::<u8>("y", packed([600]), |at| (at[0] % 256) as u8);
        case.launch::<Iota<u8>>(|on| IotaArgs::new(on.slice_mut(&y)))
    });
}

#[test]
fn sanitized_integers() {
    check::<i64>(briefly());
}
