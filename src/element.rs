//! The types that ops store and compute on.

use std::fmt::{self, Debug, Display};

use bytemuck::Pod;
use half::{bf16, f16};
use num_traits::{NumCast, One, Zero};
use tilekit_macros::KernelArgs;

use crate::kernel::KernelArgs;
use crate::narrow::{e4m3, e5m2};
use crate::runtime::DeviceCopy;

/// A type that a kernel can be generic over, and that ops move and convert: an [`Element`], `bool`,
/// [`e4m3`] or [`e5m2`].
///
/// The trait is sealed, as each of these types has a twin in C++.
pub trait Storage:
    sealed::Sealed + DeviceCopy + KernelArgs + Send + Sync + Debug + Display + Default + PartialOrd
{
    /// The type as a value.
    const TYPE: DataType;
}

/// A [`Storage`] type that is a number: `f32`, `f64`, [`struct@f16`], [`bf16`], and the integers of
/// 8 to 64 bits.
pub trait Element: Storage + Pod + Zero + One + NumCast {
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

/// A [`Storage`] type as a value, for one kernel that serves several. It prints as its name in Rust.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, KernelArgs)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the type of its name")]
pub enum DataType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    E4m3,
    E5m2,
}

impl DataType {
    /// Whether it is a [`Float`].
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Whether it is an integer of either sign.
    pub const fn is_integer(self) -> bool {
        self.is_number() && !self.is_float()
    }

    /// Whether it is an 8-bit float, which has no arithmetic.
    pub const fn is_float8(self) -> bool {
        matches!(self, Self::E4m3 | Self::E5m2)
    }

    /// Whether it is an [`Element`].
    pub const fn is_number(self) -> bool {
        !self.is_float8() && !matches!(self, Self::Bool)
    }

    /// Whether it has negative values.
    pub const fn is_signed(self) -> bool {
        self.is_float()
            || self.is_float8()
            || matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

macro_rules! storage {
    ($($type:ident $value:ident),*) => {$(
        impl sealed::Sealed for $type {}

        impl Storage for $type {
            const TYPE: DataType = DataType::$value;
        }
    )*};
}

storage!(bool Bool, e4m3 E4m3, e5m2 E5m2);

macro_rules! elements {
    ($($element:ident $value:ident),*) => {$(
        storage!($element $value);

        impl Element for $element {
            const NAME: &'static str = stringify!($element);
            const IS_FLOAT: bool = Self::TYPE.is_float();
        }
    )*};
}

elements!(f32 F32, f64 F64, f16 F16, bf16 Bf16);
elements!(i8 I8, i16 I16, i32 I32, i64 I64, u8 U8, u16 U16, u32 U32, u64 U64);
