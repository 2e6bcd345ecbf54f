//! What the ops' tests share.

use std::fmt::Debug;

use tilekit::ops::{Fill, FillArgs};
use tilekit::prelude::*;
use tilekit::testing::*;

/// A test for each type from a generic function: `name::f32`, `name::f64` and so on.
macro_rules! for_types {
    ($test:ident) => {
        for_types!($test: f32 f64 f16 bf16 i8 u8 i32 u32 i64 u64);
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

/// The integer with the same lowest bits.
pub fn wrapped<T: Element>(value: i128) -> T {
    let bits = 128 - 8 * size_of::<T>();
    let unsigned = (value as u128) << bits >> bits;
    T::from(unsigned).filter(|_| !T::TYPE.is_signed()).or(T::from(value << bits >> bits)).unwrap()
}

/// Checks on each device that a graph of `work`, replayed twice, gives what `work` itself does.
pub fn replays_alike<T: Storage>(
    len: usize,
    work: impl Fn(&Stream, &Buffer<f32>, &mut Buffer<T>) -> Result<()>,
) {
    let keys = Vec::from_iter((0..9000u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 20) as f32));
    for device in devices().iter().filter(|it| !it.info().checked || it.info().id == "cpu-checked")
    {
        let stream = device.stream().unwrap();
        let (x, mut y) = (stream.upload(&keys).unwrap(), stream.zeros::<T>(len).unwrap());
        work(&stream, &x, &mut y).unwrap();
        let expected = stream.download(&y).unwrap();
        assert!(expected.iter().any(|it| *it != T::default()));
        let graph = stream.capture(|stream| work(stream, &x, &mut y)).unwrap();
        for _ in 0..2 {
            Fill::launch(&stream, FillArgs::new(T::default(), &mut y)).unwrap();
            stream.replay(&graph).unwrap();
            assert!(stream.download(&y).unwrap() == expected, "on {device}");
        }
    }
}
