//! The experts' first two products and their activation, in one kernel that gathers its rows.

use super::layer::Experts;
use crate::ops::Activation;
use crate::ops::padding::zero_padded_copy;
use crate::ops::quant::tiling::{self, ChosenTile, Needs, Outline};
use crate::prelude::*;
use crate::{GroupTiles, Layout, Pipelined, TileFn, Tiling};

pub fn applies<T: Float>(variant: Variant, device: &Device) -> bool {
    tiling::applies::<GatedExperts<T>>(variant, device)
}

/// The shapes have been checked. `hidden` has a row for each of `tokens`, and `sizes` counts each expert's.
pub fn enqueue<T: Float>(
    stream: &Stream,
    (x, tokens, sizes): (View<'_, T>, Slice<'_, i32>, Slice<'_, i32>),
    (experts, activation): (&Experts<'_, T>, Activation),
    hidden: ViewMut<'_, T>,
    variant: Variant,
) -> Result<()> {
    let (rows, k) = (tokens.len(), x.shape()[1]);
    // The gather reads only the start of a row's last pack, but initcheck wants all of it written.
    let mut room = None;
    let x = if k % 8 == 0 { x } else { zero_padded_copy(stream, x, &mut room)?.narrow(1, ..k)? };
    // All Bs are read in one order, which is K-major if any of them is.
    let b = if experts.up.strides()[1] == 1 { experts.up } else { experts.gate };
    let outline = Outline {
        a: Layout::strided(&[rows, k], &[k.next_multiple_of(8) as isize, 1])?,
        b: *b.layout(),
        output_bytes: size_of::<T>(),
        needs: Needs { has_groups: true, may_split: false, promotes: false, block_cols: 1 },
    };
    // With none, the launch says why the device has no code.
    let tiling = outline.tiling::<GatedExperts<T>>(variant, stream.device());
    let tiling = tiling.unwrap_or(Tiling::new(128, 64));
    let table = GroupTiles::new(stream, sizes, rows, tiling.m)?;
    let args = GatedExpertsArgs {
        x: x.into(),
        gate: experts.gate.into(),
        up: experts.up.into(),
        hidden: hidden.into(),
        tokens,
        groups: table.table(),
        extent_rows: table.extent_rows(),
        tile: ChosenTile::new(tiling),
        activation,
    };
    Pipelined::<GatedExperts<T>>::launch_variant(stream, args, variant)
}

#[derive(KernelArgs)]
struct GatedExpertsArgs<'a, T: Element> {
    x: TiledA<'a, T>,
    gate: TiledB<'a, T>,
    up: TiledB<'a, T>,
    hidden: TiledMut<'a, T>,
    tokens: Slice<'a, i32>,
    groups: Slice<'a, [i32; 4]>,
    extent_rows: usize,
    tile: ChosenTile,
    activation: Activation,
}

#[functor(source = "device/ops/moe/gated.hpp", T = [f16, bf16])]
struct GatedExperts<T>;

// SAFETY: it uses only the layer's copies, which bound each token. Only `enqueue` makes the arguments, with a
// table of this tile, whose rows no two entries share.
unsafe impl<T: Element> TileFn for GatedExperts<T> {
    type Args<'a> = GatedExpertsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        [1, 1, args.extent_rows, args.hidden.dims()[3]]
    }

    fn tiling(args: &Self::Args<'_>) -> Option<Tiling> {
        Some(args.tile.get())
    }
}
