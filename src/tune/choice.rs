//! One way of launching an op.

use std::fmt;

use crate::error::Result;
use crate::geometry::Dim3;
use crate::kernel::{Launch, OpArgs, Variant};
use crate::runtime::{Device, Stream};

/// One way of launching an op.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// As a plain launch does it.
    Default,
    /// Another variant of a composite op.
    Variant(Variant),
    /// Another block of a kernel.
    Block(Dim3),
}

impl Choice {
    /// The default first.
    pub(super) fn all<L: Launch>(device: &Device, args: &L::Arguments<'_>) -> Result<Vec<Self>> {
        let variants = L::variants(device, args)?.into_iter().skip(1).map(Self::Variant);
        let blocks = L::other_blocks(device, args).into_iter().map(Self::Block);
        Ok([Self::Default].into_iter().chain(variants).chain(blocks).collect())
    }

    /// The arguments have been checked.
    pub(super) fn applies<L: Launch>(self, device: &Device, args: &L::Arguments<'_>) -> bool {
        match self {
            Self::Default => true,
            Self::Variant(variant) => {
                L::variants(device, args).is_ok_and(|it| it.contains(&variant))
            }
            Self::Block(block) => L::allows_block(device, args, block),
        }
    }

    pub(super) fn launch<L: Launch>(self, stream: &Stream, args: L::Arguments<'_>) -> Result<()> {
        match self {
            Self::Default => L::launch(stream, args),
            Self::Variant(variant) => L::launch_variant(stream, args, variant),
            Self::Block(block) => L::launch_in_blocks(stream, args, block),
        }
    }

    /// A digest of the code that it would run; 0 for an op that cannot be captured.
    pub(super) fn code<L: Launch>(self, stream: &Stream, args: &L::Arguments<'_>) -> u64 {
        // SAFETY: captured work does not run.
        let args = unsafe { duplicate(args) };
        stream.digest_of_code(|stream| self.launch::<L>(stream, args)).unwrap_or(0)
    }
}

/// # Safety
/// The result is used only on a stream that leaves the memory of `args` alone.
pub(super) unsafe fn duplicate<A: OpArgs>(args: &A) -> A {
    // SAFETY: `OpArgs` promises that a bitwise copy is a valid value.
    unsafe { std::ptr::read(args) }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.pad("default"),
            Self::Variant(variant) => f.pad(variant.name()),
            Self::Block(block) => f.pad(&format!("block({block})")),
        }
    }
}
