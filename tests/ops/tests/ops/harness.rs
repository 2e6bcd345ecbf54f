//! What the ops' tests share.

use std::fmt::Debug;

use tilekit::prelude::*;
use tilekit::testing::*;

/// A test for each type from a generic function: `name::f32`, `name::f64` and so on.
macro_rules! for_types {
    ($test:ident) => {
        for_types!($test: f32 f64 f16 bf16 i32 u32 i64 u8);
    };
    ($test:ident: $($element:ident)+) => {
        mod $test {
            #[allow(unused_imports, reason = "not every list has these")]
            use tilekit::{bf16, f16};
            $(
                #[test]
                fn $element() {
                    super::$test::<$element>();
                }
            )+
        }
    };
}

/// Up to a little over one block of 256 threads with 16 bytes each.
pub fn map_lengths<T>() -> impl Strategy<Value = usize> {
    lengths(0..=4500 / size_of::<T>())
}

/// A few fixed cases, for compute-sanitizer's subset, under which a launch is slow.
pub fn briefly() -> Property {
    Property::new().cases(8).seed(1)
}

/// For a test of values, where others see to it that each variant gets a case.
pub fn with_any_variants() -> Property {
    Property::new().variants_due(|_, _| false)
}

/// Whether the kernels for sm_90a, which have no PTX, take this type here.
pub fn runs_hopper<T>(device: &DeviceInfo) -> bool {
    let from_ptx = std::env::var("CUDA_FORCE_PTX_JIT").is_ok_and(|value| value == "1");
    size_of::<T>() == 2 && device.arch == "sm_90" && (device.checked || !from_ptx)
}

/// Of the devices under test, those that run the kernels for sm_90a; or else the posing one.
pub fn hopper_devices() -> Vec<Device> {
    let own = Vec::from_iter(devices().iter().filter(|it| runs_hopper::<f16>(it.info())).cloned());
    if own.is_empty() { vec![Device::open("cpu-checked-sm90").unwrap()] } else { own }
}

/// For a `gpu_` test.
pub fn gpu() -> Device {
    let device = Device::best().unwrap();
    assert_ne!(device.info().platform, Platform::Cpu, "this test needs a GPU");
    device
}

/// Runs `test` on each of `cases`, so that one property sees them all.
pub fn in_turn<C>(property: Property, cases: &[C], test: impl Fn(&mut Case<'_>, &C) -> Outcome) {
    let next = std::cell::Cell::new(0);
    property.cases(cases.len() as u32).check(Just(()), |case, ()| {
        let outcome = test(case, &cases[next.get() % cases.len()]);
        next.set(next.get() + usize::from(outcome.is_ok()));
        outcome
    });
}

/// Shapes of any rank, and matrices that are large enough for tiles, some of them aligned.
pub fn tile_shapes() -> impl Strategy<Value = Vec<usize>> {
    let sides =
        || proptest::prop_oneof![lengths(16..=130), (1..=8usize).prop_map(|packs| 16 * packs)];
    let matrices =
        (1..=2usize, sides(), sides()).prop_map(|(batch, rows, cols)| vec![batch, rows, cols]);
    proptest::prop_oneof![shapes(0..=8, 600), matrices]
}

/// Row-major but for its last two axes, which are swapped.
pub fn transposed([batch, rows, cols]: [usize; 3]) -> Placement {
    packed([batch, rows, cols]).strides([(rows * cols) as isize, 1, rows as isize]).offset(0)
}

pub fn float<T: Float>(value: f64) -> T {
    T::from(value).unwrap()
}

pub fn wide<T: Float>(value: T) -> f64 {
    value.to_f64().unwrap()
}

/// The epsilon, and the least normal number.
pub fn limits<T: Float>() -> [f64; 2] {
    [T::epsilon(), T::min_positive_value()].map(wide)
}

#[track_caller]
pub fn assert_says<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.expect_err("it should have been refused").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
