//! `Fill`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn fill<T: Element>(case: &mut Case<'_>, (len, value): (usize, T)) -> Outcome {
    let y = case.output::<T>("y", packed([len]), |_| Expected::bits(value));
    case.launch::<Fill<T>>(|on| FillArgs::new(value, on.slice_mut(&y)))
}

for_types!(matches_the_reference: f32 f64 f16 bf16 i8 u8 i16 u16 i32 u32 i64 u64);
fn matches_the_reference<T: Element>() {
    Property::new().cases(24).check((map_lengths::<T>(), elements::<T>()), fill);
}

#[test]
fn a_signalling_nan_keeps_its_bits() {
    Property::new().example(|case| fill(case, (300, f16::from_bits(0x7c01))));
    Property::new().example(|case| fill(case, (300, bf16::from_bits(0xff81))));
    Property::new().example(|case| fill(case, (300, f32::from_bits(0x7f80_0001))));
}

#[test]
fn sanitized_doubles() {
    briefly().check((map_lengths::<f64>(), elements::<f64>()), fill);
}
