//! The instances of the kernel of tiles.

use super::fused::ScoreFn;
use super::outline::Outline;
use super::plan::PIECE_WORDS;
use super::problem::AttentionTileArgs;
use super::widths::{LATENT_WIDTH, ROTARY_WIDTH, UNEVEN_WIDTH};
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
    /// Whether it is only for a dense outline. On sm_90 it then also lacks the code for splits, and for a scale that
    /// the exponent cannot take.
    pub is_tuned: bool,
}

/// Evaluates `$body` with `$Op` as a tuned instance's op.
macro_rules! with_op {
    ($instance:expr, |$Op:ident| $body:expr) => {
        with_op!($instance, $Op, $body;
            true HopperTiles 32 128, true HopperTiles 32 256, true HopperTiles 64 128,
            true HopperTiles 64 192, true HopperTiles 64 256, true HopperTiles 128 128,
            false Sm80Tiles 32 128, false Sm80Tiles 64 128, false Sm80Tiles 128 128)
    };
    ($instance:expr, $Op:ident, $body:expr; $($is_hopper:literal $functor:ident $width:literal $rows:literal),*) => {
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
    /// A pipeline's one with every option.
    pub fn serving(pipeline: Variant, outline: &Outline) -> Self {
        Self {
            pipeline,
            width: outline.width,
            rows: if pipeline == HOPPER { 128 } else { 64 },
            is_tuned: false,
        }
    }

    pub fn tuned_policy<T: Element>(self, device: &Device) -> Option<TilePolicy> {
        with_op!(self, |Op| Op::<T>::policy(self.pipeline, device))
    }

    pub fn launch_tuned<T: Element>(
        self,
        stream: &Stream,
        args: AttentionTileArgs<'_, (), T>,
    ) -> Result<()> {
        with_op!(self, |Op| Op::<T>::launch_variant(stream, args, self.pipeline))
    }
}

/// What the kernels' `TileFn`s share.
macro_rules! geometry {
    () => {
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
    };
}

#[functor(
    source = "tilekit/attention/tiles.hpp",
    functor = "tilekit::skeletons::attention::ServingTiles",
    skeleton = ScoreFn,
    constants = [PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH]
)]
pub struct ServingTiles<F>;

// SAFETY: only `launch::enqueue` makes the arguments, from checked ones whose heads fit the width. The kernel bounds
// each length, offset and page, and no two tiles share a row. `ScoreFn` vouches for the functor, which was validated.
unsafe impl<F: ScoreFn> TileFn for ServingTiles<F> {
    type Args<'a> = AttentionTileArgs<'a, F::Args<'a>, F::Element>;

    geometry!();
}

/// A warpgroup for each 64 rows.
#[functor(
    source = "tilekit/attention/tiles.hpp",
    functor = "tilekit::skeletons::attention::DenseTiles",
    constants = [PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH],
    target = "tilekit::Sm90",
    T = [f16, bf16],
    (WIDTH, ROWS) = [(32, 128), (32, 256), (64, 128), (64, 192), (64, 256), (128, 128)]
)]
struct HopperTiles<T, const WIDTH: u32, const ROWS: u32>;

// SAFETY: as for `ServingTiles`.
unsafe impl<T: Element, const WIDTH: u32, const ROWS: u32> TileFn for HopperTiles<T, WIDTH, ROWS> {
    type Args<'a> = AttentionTileArgs<'a, (), T>;

    geometry!();
}

/// With 128 rows each warp has 32, which halves its reads of the keys and values.
#[functor(
    source = "tilekit/attention/tiles.hpp",
    functor = "tilekit::skeletons::attention::DenseTiles",
    constants = [PIECE_WORDS, UNEVEN_WIDTH, LATENT_WIDTH, ROTARY_WIDTH],
    target = "tilekit::Portable",
    archs = ["sm_80+"],
    T = [f32, f16, bf16],
    WIDTH = [32, 64, 128],
    ROWS = [128]
)]
struct Sm80Tiles<T, const WIDTH: u32, const ROWS: u32>;

// SAFETY: as for `ServingTiles`.
unsafe impl<T: Element, const WIDTH: u32, const ROWS: u32> TileFn for Sm80Tiles<T, WIDTH, ROWS> {
    type Args<'a> = AttentionTileArgs<'a, (), T>;

    geometry!();
}
