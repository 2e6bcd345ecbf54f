//! Compiled kernels, as the build embeds them.

use crate::device_info::Platform;

/// One translation unit, compiled for one architecture.
#[derive(Debug, Clone, Copy)]
pub struct Image<'a> {
    /// Whose driver loads it.
    pub platform: Platform,
    /// `sm_90a`, `gfx942`, or a CPU device's name.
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
    /// What to compile for a card that has no image, unless the build left it out.
    pub source: Option<&'static Source>,
    /// Changes with the kernel's arguments and its own headers.
    pub revision: u64,
}

/// A program's translation unit, with all that it includes but tilekit's headers.
#[derive(Debug)]
pub struct Source {
    /// The kernel's header, as its attribute names it.
    pub name: &'static str,
    /// The unit.
    pub text: &'static str,
    /// Each under the name by which the unit reaches it.
    pub headers: &'static [(&'static str, &'static [u8])],
    /// The `archs` settings that limit it.
    pub archs: &'static [&'static [&'static str]],
    /// The `-D` flags that the build had for each platform.
    pub defines: &'static [(Platform, &'static str)],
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
