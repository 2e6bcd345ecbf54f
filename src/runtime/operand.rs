//! An op's input that may be a scalar.

use crate::prelude::*;

/// An input that is a view, or one value for every index.
///
/// A view, buffer, slice, number or `bool` converts to it. Generic code writes `Operand::Scalar`.
#[derive(Debug, Clone, Copy, OpArgs)]
pub enum Operand<'a, T: Storage> {
    /// It is broadcast to the output's shape.
    View(View<'a, T>),
    /// It travels with the launch, and needs no memory.
    Scalar(T),
}

impl<'a, T: Storage> Operand<'a, T> {
    /// See [`View::reinterpret`].
    pub fn reinterpret<U: Element>(self) -> Result<Operand<'a, U>> {
        match self {
            Self::View(view) => view.reinterpret().map(Operand::View),
            Self::Scalar(value) => {
                // The view refuses a type of another size.
                View::from(&[value]).reinterpret::<U>()?;
                Ok(Operand::Scalar(bytemuck::pod_read_unaligned(bytemuck::bytes_of(&value))))
            }
        }
    }

    /// The view, unless it is a scalar.
    pub fn view(self) -> Option<View<'a, T>> {
        if let Self::View(view) = self { Some(view) } else { None }
    }
}

impl<'a, T: Storage, V: Into<View<'a, T>>> From<V> for Operand<'a, T> {
    fn from(view: V) -> Self {
        Self::View(view.into())
    }
}

macro_rules! scalars {
    ($($scalar:ty)*) => {$(
        impl From<$scalar> for Operand<'_, $scalar> {
            fn from(value: $scalar) -> Self {
                Self::Scalar(value)
            }
        }
    )*};
}

scalars!(bool f32 f64 f16 bf16 e4m3 e5m2 i8 i16 i32 i64 u8 u16 u32 u64);
