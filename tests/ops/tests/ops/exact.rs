//! Arithmetic with one right answer: floats round once to nearest even, and integers wrap.

use tilekit::prelude::*;

pub trait Exact: Element {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn nearest(value: f64) -> Self;
    /// `self + index * step`. Floats are computed in `f64` with one rounding, then narrowed.
    fn ramp(self, index: usize, step: Self) -> Self;
}

/// The order of `Min` and `Max`, in which -0 is below 0.
pub fn is_below<T: Element>(a: T, b: T) -> bool {
    let is_negative = |x: T| x.to_f64().unwrap().is_sign_negative();
    a < b || (a == b && is_negative(a) && !is_negative(b))
}

/// The nearest multiple of the format's step, ties to even. `half` narrows an `f64` in two steps on
/// some processors, which rounds twice.
fn nearest(value: f64, digits: u32, min_exp: i32) -> f64 {
    let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1022;
    let step = 2f64.powi(exponent.max(min_exp) - digits as i32);
    if value.is_finite() { (value / step).round_ties_even() * step } else { value }
}

// An `f64` has over twice the digits of the narrower types, so its own rounding changes nothing.
macro_rules! floats {
    ($($float:ident: $narrow:expr),*) => {$(
        impl Exact for $float {
            fn plus(self, other: Self) -> Self {
                $narrow(f64::from(self) + f64::from(other))
            }

            fn minus(self, other: Self) -> Self {
                self.plus(-other)
            }

            fn nearest(value: f64) -> Self {
                $narrow(value)
            }

            fn times(self, other: Self) -> Self {
                $narrow(f64::from(self) * f64::from(other))
            }

            fn ramp(self, index: usize, step: Self) -> Self {
                $narrow((index as f64).mul_add(step.into(), self.into()))
            }
        }
    )*};
}

floats! {
    f64: std::convert::identity,
    f32: |wide| wide as f32,
    f16: |wide| f16::from_f32(nearest(wide, f16::MANTISSA_DIGITS, f16::MIN_EXP) as f32),
    bf16: |wide| bf16::from_f32(nearest(wide, bf16::MANTISSA_DIGITS, bf16::MIN_EXP) as f32)
}

macro_rules! integers {
    ($($integer:ident)*) => {$(
        impl Exact for $integer {
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            fn nearest(value: f64) -> Self {
                value.round_ties_even() as Self
            }

            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            fn ramp(self, index: usize, step: Self) -> Self {
                self.plus(step.times(index as Self))
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64);
