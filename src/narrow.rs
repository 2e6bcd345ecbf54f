//! The types of 8 and 4 bits, which are stored and converted and have no arithmetic.

#![allow(non_camel_case_types, reason = "they are named as `f16` and `i8` are")]

use std::cmp::Ordering;
use std::fmt;

use bytemuck::{Pod, Zeroable};
use float8::{F8E4M3, F8E5M2};

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident, $inner:ident, $greatest:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The greatest finite value.
            pub const MAX: Self = Self($greatest);
            /// What every NaN becomes.
            pub const NAN: Self = Self(0x7f);

            /// The value of these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds to nearest, ties to even, as every device does. A finite value saturates.
            pub fn from_f64(value: f64) -> Self {
                // The crate saturates an infinity too, whose code is the next.
                let bits = $inner::from_f64(value).to_bits() + u8::from(value.is_infinite());
                if value.is_nan() { Self::NAN } else { Self(bits) }
            }

            /// As [`from_f64`](Self::from_f64).
            pub fn from_f32(value: f32) -> Self {
                Self::from_f64(value.into())
            }

            /// It is exact.
            pub fn to_f32(self) -> f32 {
                $inner::from_bits(self.0).to_f32()
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    };
}

float8! {
    /// OCP's 8-bit float with 4 bits of exponent and 3 of fraction, up to 448: PyTorch's
    /// `float8_e4m3fn`. It has no infinity, so one becomes NaN.
    e4m3, F8E4M3, 0x7e
}

float8! {
    /// OCP's 8-bit float with 5 bits of exponent and 2 of fraction, up to 57,344, and infinities.
    e5m2, F8E5M2, 0x7b
}

/// Two integers from -8 to 7 in a byte, the first in its lower half.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable, crate::KernelArgs)]
#[repr(C)]
pub struct i4x2 {
    bits: u8,
}

impl i4x2 {
    /// `None` if either is out of range.
    pub fn new(values: [i8; 2]) -> Option<Self> {
        let [low, high] = values.map(i8::cast_unsigned);
        values.iter().all(|it| (-8..8).contains(it)).then_some(Self { bits: low & 15 | high << 4 })
    }

    /// The two values.
    pub const fn get(self) -> [i8; 2] {
        [(self.bits << 4).cast_signed() >> 4, self.bits.cast_signed() >> 4]
    }
}
