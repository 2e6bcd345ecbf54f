//! Variants, geometries, devices and seeds.

use std::cell::RefCell;

use kit_tests::*;
use tilekit::Selection;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn many_ways(property: Property, longest: usize, flaw: CopyFlaw) {
    property
        .variants_due(|variant, device| variant != ON_THE_CPU || device.platform == Platform::Cpu)
        .check(lengths(0..=longest), |case, len| copy::<ManyWayCopy>(case, packed([1, len]), flaw));
}

#[test]
fn a_variant_that_a_launch_never_prefers_is_tested() {
    many_ways(Property::new(), 300, CopyFlaw::None);
    let parts = ["ManyWayCopy as `long` failed", "case: 100\n"];
    assert_reports(|| many_ways(unchecked(), 300, CopyFlaw::SkipsTheTail), &parts);
}

#[test]
fn a_variant_that_never_applies_fails_the_test() {
    let parts = ["never exercised", "`long` of ManyWayCopy"];
    assert_reports(|| many_ways(unchecked(), 99, CopyFlaw::None), &parts);
}

#[test]
fn a_test_that_compares_nothing_fails() {
    assert_reports(|| many_ways(unchecked(), 0, CopyFlaw::None), &["no case launched"]);
    assert_reports(|| unchecked().example(|_| Ok(())), &["no case launched"]);
}

#[test]
fn a_refusal_is_a_failure() {
    let test = || unchecked().example(|case| copy::<FlawedCopy>(case, packed([3]), CopyFlaw::None));
    assert_reports(test, &["`x` must be a matrix"]);
}

#[test]
fn a_declared_geometry_is_tested() {
    let test = |flaw| {
        unchecked().check(lengths(0..=2000), |case, len| {
            let x = case.input::<f32>("x", packed([1, len]), Values::any());
            let y = case.output::<f32>("y", packed([1, len]), |at| x[at]);
            case.launch_at_any_geometry::<FlawedCopy>(|on| FlawedCopyArgs {
                x: on.view(&x),
                y: on.view_mut(&y),
                flaw,
            })
        })
    };
    test(CopyFlaw::None);
    assert_reports(|| test(CopyFlaw::AssumesItsBlock), &["FlawedCopy at grid(", "case: 257\n"]);
}

#[test]
fn a_checked_device_speaks_first_and_names_the_line() {
    let both = ["cpu-checked", "cpu"].map(|name| Device::open(name).unwrap());
    let test =
        |case: &mut Case<'_>| copy::<FlawedCopy>(case, packed([1, 5]), CopyFlaw::WritesPastTheEnd);
    assert_reports(
        || Property::new().on(both).example(test),
        &["on cpu-checked:", "subjects.hpp:"],
    );
}

#[test]
fn every_device_present_is_used_unless_one_is_named() {
    let seen = RefCell::new(Vec::new());
    Property::new().example(|case| {
        let y = case.output::<u8>("y", packed([1]), |_| 7);
        case.submit(|stream, on| {
            seen.borrow_mut().push(stream.device().clone());
            stream.write(on.slice_mut(&y), &[7])
        })
    });
    let Selection { device, requested, .. } = Device::select().unwrap();
    let seen = seen.into_inner();
    assert!(seen.contains(&device));
    for name in ["cpu", "cpu-checked", "cpu-checked-wave64"].into_iter().filter(|_| !requested) {
        assert!(seen.contains(&Device::open(name).unwrap()));
    }
    assert!(!requested || seen.iter().all(|it| *it == device));
}

#[test]
fn the_seed_decides_the_cases() {
    let drawn = |seed| {
        let drawn = RefCell::new(Vec::new());
        unchecked().seed(seed).check(lengths(1..=50), |case, len| {
            drawn.borrow_mut().push(case.array::<u64>([len], Values::any()));
            copy::<FlawedCopy>(case, packed([1, len]), CopyFlaw::None)
        });
        drawn.into_inner()
    };
    assert_eq!(drawn(1), drawn(1));
    let is_overridden = std::env::var_os("TILEKIT_SEED").is_some();
    assert_eq!(drawn(1) == drawn(2), is_overridden);
}
