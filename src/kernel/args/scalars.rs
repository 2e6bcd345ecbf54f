//! Numbers and `bool` as arguments.

use half::{bf16, f16};
use tilekit_model::wire::{Kind, Scalar, Wire};

use super::{KernelArgs, OpArgs, holds_no_memory};
use crate::error::Result;
use crate::narrow::{e4m3, e5m2};
use crate::runtime::Lowering;

// GPUs have 64-bit addresses and are little-endian.
static_assertions::assert_eq_size!(usize, u64);
static_assertions::assert_cfg!(target_endian = "little");

macro_rules! scalars {
    ($($scalar:ident)*) => {$(
        holds_no_memory!($scalar);

        // SAFETY: its twin has the same bytes.
        unsafe impl KernelArgs for $scalar {
            const WIRE: &'static Wire =
                &Wire::new(Kind::Scalar(Scalar::named(stringify!($scalar)).unwrap()));
            const IS_PLAIN: bool = true;

            #[inline]
            fn lower(&self, _cx: &Lowering<'_>, out: &mut [u8]) -> Result<()> {
                out.copy_from_slice(bytemuck::bytes_of(self));
                Ok(())
            }
        }

        static_assertions::const_assert_eq!(<$scalar>::WIRE.size, size_of::<$scalar>());
    )*};
}

scalars!(f32 f64 f16 bf16 e4m3 e5m2 i8 i16 i32 i64 isize u8 u16 u32 u64 usize bool);
