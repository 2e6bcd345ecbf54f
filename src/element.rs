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

    /// Whether it is a [`Float`].
    const IS_FLOAT: bool;
}

/// A floating-point [`Element`].
pub trait Float: Element + num_traits::Float {
    /// What ops compute in: `f32` for the 16-bit types, else the type itself.
    type Wide: Float;
}

impl Float for f16 {
    type Wide = f32;
}

impl Float for bf16 {
    type Wide = f32;
}

impl Float for f32 {
    type Wide = f32;
}

impl Float for f64 {
    type Wide = f64;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($is_float:literal: $($element:ident)*) => {$(
        impl sealed::Sealed for $element {}

        impl Element for $element {
            const NAME: &'static str = stringify!($element);
            const IS_FLOAT: bool = $is_float;
        }
    )*};
}

elements!(true: f32 f64 f16 bf16);
elements!(false: i8 i16 i32 i64 u8 u16 u32 u64);
