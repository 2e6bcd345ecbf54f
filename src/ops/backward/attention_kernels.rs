//! The kernels of attention's backward pass. Only that op makes their arguments, from checked ones.

use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::inapplicable;
use crate::prelude::*;
use crate::{Pipelined, TileFn};

pub const MAX_WIDTH: usize = 128;
/// Zeros before the first query's terms, so that a step that starts there needs no test of the edge.
pub const TERMS_MARGIN: usize = 128;

#[derive(KernelArgs)]
pub struct QueryTermsArgs<'a, T: Element> {
    pub terms: SliceMut<'a, [f32; 2]>,
    pub out: View<'a, T>,
    pub d_out: View<'a, T>,
    pub log_sum_exp: View<'a, f32>,
}

#[kernel(source = "device/ops/backward/attention_terms.hpp", constants = [TERMS_MARGIN], T = [f32, f16, bf16], max_threads = 256)]
pub struct QueryTerms<T>;

// SAFETY: `terms` has its margin and an element for each row of the views, a team has one row, and lines clip.
unsafe impl<T: Element> TiledKernel for QueryTerms<T> {
    type Args<'a> = QueryTermsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        let packs = args.out.shape()[3].div_ceil(PACK_BYTES / size_of::<T>());
        let team = if device.is_plain_cpu() { 1 } else { packs.next_power_of_two() as u32 };
        Dim3::xy(team, 256 / team)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y).grid_covering(args.log_sum_exp.len())
    }
}

/// The queries, or the keys.
#[derive(Clone, Copy, KernelArgs)]
pub struct GradientSide<'a> {
    pub len: u32,
    /// They never fall.
    pub offsets: Option<Slice<'a, u32>>,
    pub lens: Option<Slice<'a, u32>>,
}

impl GradientSide<'_> {
    pub const NONE: Self = Self { len: 0, offsets: None, lens: None };
}

#[derive(KernelArgs)]
pub struct GradientArgs<'a, T: Element> {
    /// `q` and `d_out`, or `k` and `v`: those of the side that is cut into tiles, and those of the other.
    pub held: [Tiled<'a, T>; 2],
    pub passing: [Tiled<'a, T>; 2],
    /// `dq`, or `dk` and `dv`.
    pub gradients: [Option<TiledMut<'a, T>>; 2],
    pub terms: Slice<'a, [f32; 2]>,
    pub own: GradientSide<'a>,
    pub other: GradientSide<'a>,
    /// As the caller gave them, for `dq`.
    pub key_offsets: Option<Slice<'a, u32>>,
    pub entries: u32,
    /// Those of `q`, and how many share one of `k`.
    pub heads: u32,
    pub group: [u32; 3],
    pub tile_rows: u32,
    /// How far from its diagonal a row of the own side sees the other's.
    pub behind: i32,
    pub ahead: i32,
    pub ends_align: bool,
    pub is_capped: bool,
    pub scale: f32,
    pub scale_over_cap: f32,
    /// What takes a product, or with a cap its `tanh`, to an exponent of 2.
    pub exponent_unit: f32,
}

#[functor(
    source = "device/ops/backward/attention.hpp",
    constants = [TERMS_MARGIN],
    T = [f32, f16, bf16],
    WIDTH = [64, 128],
    OF_KEYS = [0, 1]
)]
struct AttentionGradients<T, const WIDTH: u32, const OF_KEYS: u32>;

// SAFETY: it uses the layer's copies and stores, and reads no terms past an entry's last, or before the margin. It bounds each
// offset and length, and as the offsets never fall, no two tiles share a row.
unsafe impl<T: Element, const WIDTH: u32, const OF_KEYS: u32> TileFn
    for AttentionGradients<T, WIDTH, OF_KEYS>
{
    type Args<'a> = GradientArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    /// The columns are the gradients.
    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        let ([batch, heads, rows, _], gradients) = (args.held[0].dims(), 1 + OF_KEYS as usize);
        match args.own.offsets {
            // Each entry may add a tile, and so may the rows before and after them all.
            Some(offsets) => {
                [heads, rows / args.tile_rows as usize + offsets.len() + 1, 1, gradients]
            }
            None => [batch, heads, rows, gradients],
        }
    }

    fn has_even_tiles(args: &Self::Args<'_>) -> bool {
        args.behind == args.ahead || args.own.offsets.is_some()
    }
}

/// One of the two launches.
#[derive(Clone, Copy)]
pub struct Gradients {
    pub width: usize,
    pub variant: Variant,
    pub of_keys: bool,
}

/// Evaluates `$body` with `$Op` as the op of a `Gradients`.
macro_rules! with_op {
    ($launch:expr, |$Op:ident| $body:expr) => {
        with_op!($launch, $Op, $body; false false 64 0, false true 64 1, true false 128 0, true true 128 1)
    };
    ($launch:expr, $Op:ident, $body:expr; $($is_wide:literal $of_keys:literal $width:literal $side:literal),*) => {
        match ($launch.width > 64, $launch.of_keys) {
            $(($is_wide, $of_keys) => {
                type $Op<T> = Pipelined<AttentionGradients<T, $width, $side>>;
                $body
            })*
        }
    };
}

impl Gradients {
    pub const VARIANTS: &[Variant] = Pipelined::<AttentionGradients<f16, 64, 0>>::VARIANTS;

    /// `None` if the device cannot run it.
    pub fn tile_rows<T: Element>(self, device: &Device) -> Option<usize> {
        with_op!(self, |Op| Op::<T>::policy(self.variant, device)).map(|policy| policy.m)
    }

    pub fn launch<T: Element>(self, stream: &Stream, mut args: GradientArgs<'_, T>) -> Result<()> {
        let rows =
            self.tile_rows::<T>(stream.device()).ok_or_else(|| inapplicable(self.variant))?;
        args.tile_rows = rows as u32;
        with_op!(self, |Op| Op::<T>::launch_variant(stream, args, self.variant))
    }
}
