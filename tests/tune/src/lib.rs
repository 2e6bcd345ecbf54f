//! Ops to tune.

use tilekit::ops::*;
use tilekit::prelude::*;

/// The arguments of [`Increment`].
#[derive(KernelArgs)]
pub struct IncrementArgs<'a> {
    /// Read and written.
    pub x: SliceMut<'a, f32>,
}

/// `x += 1`.
#[kernel(source = "device/increment.hpp", max_threads = 256)]
pub struct Increment;

// SAFETY: the loop gives each index below the length to one thread of any line.
unsafe impl TiledKernel for Increment {
    type Args<'a> = IncrementArgs<'a>;

    const BLOCKS: Blocks = Blocks::PowersOfTwo;

    fn validate(_args: &IncrementArgs<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &IncrementArgs<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.x.len())
    }
}

/// Fills its output with 7.
pub struct Sevens;

/// Right, but only for whole packs.
pub const PACKED: Variant = Variant::portable("packed");
/// Writes the first half alone.
pub const HALF: Variant = Variant::portable("half");
/// Fills with 7.5.
pub const INEXACT: Variant = Variant::portable("inexact");
/// Gives an error.
pub const FAILING: Variant = Variant::portable("failing");

impl Launch for Sevens {
    type Arguments<'a> = SliceMut<'a, f32>;

    const VARIANTS: &'static [Variant] = &[Variant::DEFAULT, PACKED, HALF, INEXACT, FAILING];

    fn applies(variant: Variant, y: &SliceMut<'_, f32>, _device: &Device) -> bool {
        variant != PACKED || y.len().is_multiple_of(64)
    }

    fn enqueue(stream: &Stream, y: SliceMut<'_, f32>, variant: Variant) -> Result<()> {
        let (value, len) = match variant {
            FAILING => return Err(Error::invalid_argument("y", "is not to its taste")),
            HALF => (7.0, y.len() / 2),
            INEXACT => (7.5, y.len()),
            _ => (7.0, y.len()),
        };
        Fill::launch(stream, FillArgs::new(value, y.slice_mut(..len)?))
    }
}
