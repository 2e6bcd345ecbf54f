//! One way of launching an op.

use std::fmt;

use crate::backend::ArgName;
use crate::error::Result;
use crate::geometry::Dim3;
use crate::kernel::{Launch, OpArgs, Variant};
use crate::runtime::{Device, Guard, Region, Stream};

/// One way of launching an op.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    /// As a plain launch does it.
    Default,
    /// Another variant of a composite op, or a configuration of one.
    Variant(Variant),
    /// Another block of a kernel.
    Block(Dim3),
}

impl Choice {
    /// The default first.
    pub(super) fn all<L: Launch>(
        device: &Device,
        args: &L::Arguments<'_>,
        configurations: bool,
    ) -> Result<Vec<Self>> {
        let configured = if configurations { L::configurations(device, args)? } else { Vec::new() };
        let variants =
            L::variants(device, args)?.into_iter().skip(1).chain(configured).map(Self::Variant);
        let blocks = L::other_blocks(device, args).into_iter().map(Self::Block);
        Ok([Self::Default].into_iter().chain(variants).chain(blocks).collect())
    }

    /// The arguments have been checked.
    pub(super) fn applies<L: Launch>(self, device: &Device, args: &L::Arguments<'_>) -> bool {
        match self {
            Self::Default => true,
            Self::Variant(variant) if variant.is_configured() => {
                L::configurations(device, args).is_ok_and(|it| it.contains(&variant))
            }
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
        let _guard = Guard::of_arguments(&regions(args));
        // SAFETY: that stream's work does not run.
        let launch = |stream: &Stream| unsafe { self.launch_duplicate::<L>(stream, args) };
        stream.digest_of_code(launch).unwrap_or(0)
    }

    /// Launches with arguments that are only borrowed.
    ///
    /// # Safety
    /// Work on the stream leaves the outputs of `args` alone.
    pub(super) unsafe fn launch_duplicate<L: Launch>(
        self,
        stream: &Stream,
        args: &L::Arguments<'_>,
    ) -> Result<()> {
        let (stream, tagger) = stream.tagged();
        // SAFETY: `OpArgs` promises that a bitwise copy is a valid value. Its outputs are no second
        // borrow, as only this stream takes them, whatever the op does with them.
        let mut duplicate = unsafe { std::ptr::read(args) };
        duplicate.tag_outputs(tagger);
        self.launch::<L>(&stream, duplicate)
    }
}

pub(super) fn regions(args: &dyn OpArgs) -> Vec<Region<'_>> {
    let mut regions = Vec::new();
    _ = args.visit(ArgName::default(), &mut |_, region| {
        regions.push(region);
        Ok(())
    });
    regions
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.pad("default"),
            Self::Variant(variant) => f.pad(&variant.to_string()),
            Self::Block(block) => f.pad(&format!("block({block})")),
        }
    }
}
