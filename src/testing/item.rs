//! What operands are made of: numbers, or structs of them.

use std::fmt::Debug;
use std::ops::Range;

use bytemuck::Pod;
use half::f16;
use smallvec::SmallVec;
use tilekit_model::wire::{Kind, Wire};

use crate::kernel::KernelArgs;
use crate::narrow::{e4m3, e5m2};
use crate::runtime::DeviceCopy;

/// An operand's element: a number, a `bool`, an array of numbers, or a struct that derives `Pod`, `KernelArgs` and `Debug`.
///
/// The kit treats a struct as its numbers, in the order of their fields.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand's element; make it `#[repr(C)]`, and derive `bytemuck::Pod`, `KernelArgs` and `Debug`",
    label = "not `Pod + KernelArgs + Debug`"
)]
pub trait Item: DeviceCopy + KernelArgs + Debug {}

#[diagnostic::do_not_recommend]
impl<T: DeviceCopy + KernelArgs + Debug> Item for T {}

/// One number of an item.
pub(super) struct Number {
    /// Its type.
    pub name: &'static str,
    pub bytes: Range<usize>,
}

impl Number {
    pub fn of<T: Item>() -> Vec<Self> {
        fn add(wire: &Wire, start: usize, all: &mut Vec<Number>) {
            match &wire.kind {
                Kind::Scalar(scalar) => {
                    all.push(Number { name: scalar.rust, bytes: start..start + scalar.size })
                }
                Kind::Array(element, len) => {
                    (0..*len).for_each(|i| add(element, start + i * element.size, all))
                }
                Kind::Struct(record) => {
                    for (i, (_, field)) in record.fields.iter().enumerate() {
                        add(field, start + wire.member_bytes(i).start, all);
                    }
                }
                // Nothing else is `Pod`, but for `()`.
                _ => {}
            }
        }
        let mut all = Vec::new();
        add(T::WIRE, 0, &mut all);
        all
    }

    /// An 8-bit float goes as the `f16` that it equals, here and in `set`.
    pub fn get<E: Pod>(&self, item: &impl Item) -> E {
        let bytes = &bytemuck::bytes_of(item)[self.bytes.clone()];
        let wide = match self.name {
            "e4m3" => e4m3::from_bits(bytes[0]).to_f32(),
            "e5m2" => e5m2::from_bits(bytes[0]).to_f32(),
            _ => return bytemuck::pod_read_unaligned(bytes),
        };
        bytemuck::cast(f16::from_f32(wide))
    }

    /// A `bool` gets the value's lowest bit.
    pub fn set(&self, item: &mut impl Item, value: impl Pod) {
        let mut bytes = SmallVec::<[u8; 32]>::from_slice(bytemuck::bytes_of(item));
        let wide = || bytemuck::cast::<_, f16>(value).to_f32();
        match self.name {
            "e4m3" => bytes[self.bytes.start] = e4m3::from_f32(wide()).to_bits(),
            "e5m2" => bytes[self.bytes.start] = e5m2::from_f32(wide()).to_bits(),
            _ => bytes[self.bytes.clone()].copy_from_slice(bytemuck::bytes_of(&value)),
        }
        if self.name == "bool" {
            bytes[self.bytes.start] &= 1;
        }
        *item = bytemuck::checked::pod_read_unaligned(&bytes);
    }
}

/// Evaluates an expression in which `$E` is a [`Number`]'s type.
macro_rules! with_type {
    ($number:expr, $E:ident => $body:expr) => {
        with_type!($number, $E, $body, "f32" => f32, "f64" => f64, "f16" | "e4m3" | "e5m2" => half::f16, "bf16" => half::bf16,
            "i8" => i8, "i16" => i16, "i32" => i32, "i64" | "isize" => i64, "u8" | "bool" => u8, "u16" => u16, "u32" => u32, _ => u64)
    };
    ($number:expr, $E:ident, $body:expr, $($name:pat => $type:ty),*) => {
        match $number.name {$(
            $name => {
                type $E = $type;
                $body
            }
        )*}
    };
}
pub(super) use with_type;
