//! The kernel for every device.

use super::epilogue::EpilogueFn;
use super::finish::Partials;
use super::problem::{Problem, Sizes};
use super::work::check_tile_count;
use crate::ops::axes::PACK_BYTES;
use crate::ops::padding::{lies_in_packs, zero_padded_copy};
use crate::ops::scratch::prolong;
use crate::prelude::*;
use crate::{Pipelined, TileFn};

pub const VARIANT: Variant = Variant::portable("portable");

/// No split has less of k.
const SHORTEST_SPLIT: usize = 256;
/// The layer's coordinates reach so far, so a longer axis is taken in stretches.
const STRETCH: usize = 1 << 30;

/// `None` if the device has no code.
pub fn tile<F: EpilogueFn>(device: &Device) -> Option<[usize; 2]> {
    Pipelined::<GemmTiles<F>>::policy(VARIANT, device).map(|it| [it.m, it.n])
}

/// Into how many splits k is best cut: enough for two blocks on each multiprocessor.
pub fn splits<F: EpilogueFn>(sizes: Sizes, device: &Device) -> usize {
    let Some(tile) = tile::<F>(device) else { return 1 };
    let wanted = 2 * device.info().multiprocessors as usize / sizes.tiles(tile).max(1);
    wanted.min(sizes.k / SHORTEST_SPLIT).max(1)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    splits: usize,
) -> Result<()> {
    let Problem { a, b, c, sizes } = problem;
    if let Some(tile) = tile::<F>(stream.device()) {
        check_tile_count(sizes.tiles(tile).saturating_mul(splits), tile)?;
    }
    let (mut room_a, mut room_b) = (None, None);
    let (a, b) = (readable(stream, a, &mut room_a)?, readable(stream, b, &mut room_b)?);
    // The inputs now lie in memory, so their stretches are few.
    let splits = splits.max(sizes.k.div_ceil(STRETCH));
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, splits as u32)?;
    // SAFETY: `args` is dropped before the buffers, and its partials are not used after `finish`.
    let (a, b, lent) = unsafe { (prolong(a), prolong(b), partials.bytes.lend(&c)) };
    // With both sides so long, there would be too many tiles.
    let stretch = if sizes.m > sizes.n { [STRETCH, 0] } else { [0, STRETCH] };
    let mut args = GemmTileArgs { stretch, splits, a, b, functor, c, partials: lent };
    Pipelined::<GemmTiles<F>>::launch_by_ref(stream, &mut args, VARIANT)?;
    if splits > 1 { partials.finish::<F>(stream, args.functor, args.c) } else { Ok(()) }
}

fn readable<'a, T: Element>(
    stream: &Stream,
    view: View<'a, T>,
    room: &'a mut Option<Buffer<T>>,
) -> Result<View<'a, T>> {
    let ends_evenly = view.shape()[view.rank() - 1].is_multiple_of(PACK_BYTES / size_of::<T>());
    if ends_evenly && lies_in_packs(&view) {
        Ok(view)
    } else {
        zero_padded_copy(stream, view, room)
    }
}

#[derive(KernelArgs)]
struct GemmTileArgs<'a, A, T: Element, O: Element> {
    /// The rows and columns from one `outer` to the next.
    stretch: [usize; 2],
    splits: usize,
    a: View<'a, T>,
    b: View<'a, T>,
    functor: A,
    c: ViewMut<'a, O>,
    partials: SliceMut<'a, u8>,
}

#[functor(
    source = "tilekit/gemm/portable.hpp",
    functor = "tilekit::detail::gemm::Tiles",
    skeleton = EpilogueFn,
    target = "tilekit::Portable"
)]
struct GemmTiles<F>;

// SAFETY: only `enqueue` makes the arguments: a problem whose inputs have rows of whole, aligned packs,
// and partials for its splits. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn> TileFn for GemmTiles<F> {
    type Args<'a> = GemmTileArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        let (batch, &[m, n]) = args.c.shape().split_last_chunk().expect("a problem has matrices");
        [m.max(n).div_ceil(STRETCH), batch.iter().product(), m.min(STRETCH), n.min(STRETCH)]
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits
    }
}
