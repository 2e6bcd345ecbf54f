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

#[track_caller]
pub fn assert_says<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.expect_err("it should have been refused").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
