//! Running a property that should fail.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kit_tests::*;
use tilekit::prelude::*;
use tilekit::testing::*;

/// On a device that leaves the finding to the kit.
pub fn unchecked() -> Property {
    let device = devices().iter().rfind(|device| !device.info().checked);
    Property::new().on([device.cloned().unwrap_or_else(|| Device::open("cpu").unwrap())])
}

pub fn report(test: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(test)).expect_err("the property should have failed");
    *panic.downcast().unwrap()
}

#[track_caller]
pub fn assert_reports(test: impl FnOnce(), parts: &[&str]) {
    let report = report(test);
    for part in parts {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
}

pub fn copy<L>(case: &mut Case<'_>, placement: Placement, flaw: CopyFlaw) -> Outcome
where
    L: for<'a> Launch<Arguments<'a> = FlawedCopyArgs<'a>>,
{
    let x = case.input::<f32>("x", placement.clone(), Values::any());
    let y = case.output::<f32>("y", placement, |at| x[at]);
    case.launch::<L>(|on| FlawedCopyArgs { x: on.view(&x), y: on.view_mut(&y), flaw })
}
