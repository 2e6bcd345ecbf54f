//! What the kit knows of each element type's bits.

use super::item::{Item, Number, with_type};
use crate::element::Element;

/// A binary floating-point format.
#[derive(Debug, Clone, Copy)]
pub(super) struct Format {
    pub fraction_bits: u32,
    /// The step from 1 to the next value.
    pub epsilon: f64,
    pub min_normal: f64,
    pub max: f64,
}

impl Format {
    pub const F32: Self = Self::new(23, f32::MIN_POSITIVE as f64, f32::MAX as f64);
    pub const F64: Self = Self::new(52, f64::MIN_POSITIVE, f64::MAX);

    const fn new(fraction_bits: u32, min_normal: f64, max: f64) -> Self {
        Self { fraction_bits, epsilon: 1.0 / (1u64 << fraction_bits) as f64, min_normal, max }
    }

    /// `None` for an integer.
    pub fn of<T: Element>() -> Option<Self> {
        use half::{bf16, f16};
        match T::NAME {
            "f16" => Some(Self::new(10, f16::MIN_POSITIVE.into(), f16::MAX.into())),
            "bf16" => Some(Self::new(7, bf16::MIN_POSITIVE.into(), bf16::MAX.into())),
            "f32" => Some(Self::F32),
            "f64" => Some(Self::F64),
            _ => None,
        }
    }

    /// The most that rounding to nearest moves a value of this size.
    pub fn rounding(self, magnitude: f64) -> f64 {
        magnitude.max(self.min_normal) * (self.epsilon / 2.0)
    }
}

pub(super) fn to_f64<T: Element>(value: T) -> f64 {
    value.to_f64().expect("every element has a nearest f64")
}

/// The element with the low bits of `bits`. Every supported host is little-endian.
pub(super) fn from_bits<T: Element>(bits: u64) -> T {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

pub(super) fn same_bits<T: Item>(a: T, b: T) -> bool {
    bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b)
}

/// A value that right kernels do not make: a quiet NaN, or a large integer. Nearby `tag`s give
/// different ones, so that copying one operand's guard over another's shows.
pub(super) fn marker<T: Item>(tag: usize) -> T {
    let mut item = T::zeroed();
    for number in Number::of::<T>() {
        // Poison that would be right gives way to zero, so a `bool` must not be that already.
        let tag = if number.name == "bool" { 0 } else { tag };
        with_type!(number, E => number.set(&mut item, number_marker::<E>(tag)));
    }
    item
}

fn number_marker<T: Element>(tag: usize) -> T {
    // It fits the six payload bits of a bf16, and is neither of the hardware's own NaNs.
    let tag = 1 + tag as u64 % 62;
    from_bits(match Format::of::<T>() {
        Some(format) => (u64::MAX << (format.fraction_bits - 1)) | tag,
        None => (0x90 + tag) * 0x0101_0101_0101_0101,
    })
}
