//! What memory can hold.

use std::any::TypeId;

use bytemuck::{CheckedBitPattern, NoUninit, Zeroable};

/// A type whose values can be copied to a device and back: `bool`, and any that is
/// [`Pod`](bytemuck::Pod).
///
/// A byte other than 0 or 1 is no `bool`, so [`scratch`](super::Stream::scratch) clears such memory,
/// and safe code cannot write it as bytes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of device memory; make it `#[repr(C)]`, and derive `bytemuck::Pod`",
    label = "not `Pod`"
)]
pub trait DeviceCopy: NoUninit + CheckedBitPattern + Zeroable {}

#[diagnostic::do_not_recommend]
impl<T: NoUninit + CheckedBitPattern + Zeroable> DeviceCopy for T {}

pub(super) fn takes_any_bits<T: DeviceCopy>() -> bool {
    TypeId::of::<T>() == TypeId::of::<T::Bits>()
}
