//! The order of keys, for kernels that see only their bits.

use crate::DataType;
use crate::prelude::*;

/// See `encode` in device/ops/select/keys.hpp.
#[derive(Debug, Clone, Copy, KernelArgs)]
pub struct KeyOrder {
    /// The bits that count, but for a float's sign.
    magnitude: u64,
    sign: u64,
    /// A greater magnitude is a NaN's.
    infinity: u64,
    flip: u64,
}

impl KeyOrder {
    /// `bits` are the lowest of an unsigned type, if only those count.
    pub fn new<T: Storage>(descending: bool, bits: Option<u32>) -> Self {
        let width = 8 * size_of::<T>() as u32;
        let (all, top) = (u64::MAX.unbounded_shr(64 - bits.unwrap_or(width)), 1 << (width - 1));
        let infinity = match T::TYPE {
            DataType::F16 => f16::INFINITY.to_bits().into(),
            DataType::Bf16 => bf16::INFINITY.to_bits().into(),
            DataType::F32 => f32::INFINITY.to_bits().into(),
            DataType::F64 => f64::INFINITY.to_bits(),
            DataType::E4m3 => e4m3::MAX.to_bits().into(),
            DataType::E5m2 => e5m2::from_f32(f32::INFINITY).to_bits().into(),
            _ => all,
        };
        let sign = if T::TYPE.is_float() || T::TYPE.is_float8() { top } else { 0 };
        let flip = if T::TYPE.is_signed() { top } else { 0 } ^ if descending { all } else { 0 };
        Self { magnitude: all ^ sign, sign, infinity, flip }
    }

    /// The bytes in which keys can differ; at least one.
    pub fn bytes(&self) -> usize {
        (self.magnitude | self.sign | 1).ilog2() as usize / 8 + 1
    }
}

/// Keys as words, and what is wanted of the start of their order along an axis. The outputs have the
/// shape of `x`, but for the length `k` of that axis.
pub struct Ordering<'a, W> {
    pub order: KeyOrder,
    pub axis: usize,
    pub k: usize,
    pub x: View<'a, W>,
    pub y: Option<ViewMut<'a, W>>,
    pub indices: Option<ViewMut<'a, i64>>,
}

impl<'a, T: Storage> Ordering<'a, T> {
    /// The elements of each line.
    pub fn len(&self) -> usize {
        self.x.shape()[self.axis]
    }

    /// # Safety
    /// `y` is given only the bits of elements of `x`.
    pub unsafe fn in_words<W: Element>(self) -> Result<Ordering<'a, W>> {
        let Self { order, axis, k, x, y, indices } = self;
        // SAFETY: the caller's promise.
        let y = y.map(|y| unsafe { y.reinterpret() }).transpose()?;
        Ok(Ordering { order, axis, k, x: x.reinterpret()?, y, indices })
    }
}
