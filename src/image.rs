//! Compiled kernels, as the build embeds them.

use crate::device_info::Platform;

/// One translation unit, compiled for one architecture.
#[derive(Debug, Clone, Copy)]
pub struct Image<'a> {
    /// Whose driver loads it.
    pub platform: Platform,
    /// `sm_90a`, `gfx942`, `cpu`, `cpu-checked` or `cpu-checked-wave64`.
    pub arch: &'a str,
    /// A fatbin, an AMD code object or a shared library, aligned to 8 bytes or more.
    pub bytes: &'a [u8],
}

/// All instances of one kernel or functor, for every architecture that was built.
#[derive(Debug)]
pub struct Program {
    /// The images, in no particular order.
    pub images: &'static [Image<'static>],
    /// Each platform that has no image, with the reason and the fix.
    pub missing: &'static [(Platform, &'static str)],
}

/// The architectures that tilekit itself was built for, as images with no bytes.
pub(crate) static BUILT: Program = include!(concat!(env!("OUT_DIR"), "/tilekit/built.rs"));

/// Aligns an embedded image for any driver.
#[repr(C, align(64))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

/// A kernel with all its parameters fixed: one entry of a [`Program`].
#[derive(Debug)]
pub struct Instance {
    /// As Rust spells it, such as `Scale<f32>`.
    pub name: &'static str,
    /// The entry's symbol in each image.
    pub symbol: &'static str,
    /// Where the entry lives.
    pub program: &'static Program,
}
