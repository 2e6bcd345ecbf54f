//! The instances of the tile kernel.

use super::args::MAX_WIDTH;
use super::launch::AttentionTileArgs;
use crate::prelude::*;
use crate::{Pipelined, TileFn, TilePolicy};

pub const HOPPER: Variant = Variant::specialized("hopper");
pub const PORTABLE: Variant = Variant::portable("portable");

/// One of them, for the widest head and the queries of a tile.
#[derive(Clone, Copy)]
pub struct Instance {
    pub pipeline: Variant,
    pub width: usize,
    pub rows: usize,
}

/// Evaluates `$body` with `$Op` as the instance's op.
macro_rules! with_op {
    ($instance:expr, |$Op:ident| $body:expr) => {
        with_op!($instance, $Op, $body;
            true HopperTiles 32 128, true HopperTiles 32 256, true HopperTiles 64 128,
            true HopperTiles 64 192, true HopperTiles 128 128,
            false ShortTiles 32 64, false ShortTiles 64 64, false ShortTiles 128 64,
            false Sm80Tiles 32 128, false Sm80Tiles 64 128, false Sm80Tiles 128 128)
    };
    ($instance:expr, $Op:ident, $body:expr;
     $($is_hopper:literal $functor:ident $width:literal $rows:literal),*) => {
        match ($instance.pipeline == HOPPER, $instance.width, $instance.rows) {
            $(($is_hopper, $width, $rows) => {
                type $Op<T> = Pipelined<$functor<T, $width, $rows>>;
                $body
            })*
            _ => unreachable!("a tiling names only these"),
        }
    };
}

impl Instance {
    /// `None` if the device has no code for it.
    pub fn policy<T: Element>(self, device: &Device) -> Option<TilePolicy> {
        with_op!(self, |Op| Op::<T>::policy(self.pipeline, device))
    }

    pub fn launch<T: Element>(self, stream: &Stream, args: AttentionTileArgs<'_, T>) -> Result<()> {
        with_op!(self, |Op| Op::<T>::launch_variant(stream, args, self.pipeline))
    }
}

/// A warpgroup for each 64 rows.
#[functor(
    source = "device/ops/attention/tiles.hpp",
    functor = "attention::Tiles",
    constants = [MAX_WIDTH],
    target = "tilekit::Sm90",
    T = [f16, bf16],
    (WIDTH, ROWS) = [(32, 128), (32, 256), (64, 128), (64, 192), (128, 128)]
)]
struct HopperTiles<T, const WIDTH: u32, const ROWS: u32>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads fit the width. The
// kernel limits each key length to the keys that there are, and each block stores its own rows.
unsafe impl<T: Element, const WIDTH: u32, const ROWS: u32> TileFn for HopperTiles<T, WIDTH, ROWS> {
    type Args<'a> = AttentionTileArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.extent()
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits()
    }

    fn has_even_tiles(args: &Self::Args<'_>) -> bool {
        !args.problem.is_causal
    }
}

/// For every device.
#[functor(
    source = "device/ops/attention/tiles.hpp",
    functor = "attention::Tiles",
    constants = [MAX_WIDTH],
    target = "tilekit::Portable",
    T = [f32, f16, bf16],
    WIDTH = [32, 64, 128],
    ROWS = [64]
)]
struct ShortTiles<T, const WIDTH: u32, const ROWS: u32>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads fit the width. The
// kernel limits each key length to the keys that there are, and each block stores its own rows.
unsafe impl<T: Element, const WIDTH: u32, const ROWS: u32> TileFn for ShortTiles<T, WIDTH, ROWS> {
    type Args<'a> = AttentionTileArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.extent()
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits()
    }

    fn has_even_tiles(args: &Self::Args<'_>) -> bool {
        !args.problem.is_causal
    }
}

/// With 128 rows each warp has 32, which halves its reads of the keys and values.
#[functor(
    source = "device/ops/attention/tiles.hpp",
    functor = "attention::Tiles",
    constants = [MAX_WIDTH],
    target = "tilekit::Portable",
    archs = ["sm_80+"],
    T = [f32, f16, bf16],
    WIDTH = [32, 64, 128],
    ROWS = [128]
)]
struct Sm80Tiles<T, const WIDTH: u32, const ROWS: u32>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads fit the width. The
// kernel limits each key length to the keys that there are, and each block stores its own rows.
unsafe impl<T: Element, const WIDTH: u32, const ROWS: u32> TileFn for Sm80Tiles<T, WIDTH, ROWS> {
    type Args<'a> = AttentionTileArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.extent()
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits()
    }

    fn has_even_tiles(args: &Self::Args<'_>) -> bool {
        !args.problem.is_causal
    }
}
