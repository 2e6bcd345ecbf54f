//! The types that ops compute on.

use std::fmt::{Debug, Display};

use bytemuck::Pod;
use half::{bf16, f16};
use num_traits::{NumCast, One, Zero};

use crate::kernel::KernelArgs;

/// A number that a kernel can be generic over: `f32`, `f64`, [`struct@f16`], [`bf16`], and the
/// integers of 8 to 64 bits.
///
/// The trait is sealed, as each of these types has a twin in C++.
pub trait Element:
    sealed::Sealed
    + Pod
    + KernelArgs
    + Send
    + Sync
    + Debug
    + Display
    + Default
    + PartialOrd
    + Zero
    + One
    + NumCast
{
    /// The type's name in Rust, such as `"bf16"`.
    const NAME: &'static str;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($element:ident)*) => {$(
        impl sealed::Sealed for $element {}

        impl Element for $element {
            const NAME: &'static str = stringify!($element);
        }
    )*};
}

elements!(f32 f64 f16 bf16 i8 i16 i32 i64 u8 u16 u32 u64);
