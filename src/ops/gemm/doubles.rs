//! The kernel for `f64` on sm_90.

use super::cost::Product;
use super::epilogue::{EpilogueFn, reborrow};
use super::finish::Partials;
use super::hopper::{self, VARIANT};
use super::problem::{Outline, Problem};
use crate::prelude::*;
use crate::{Pipelined, TileFn};

/// No split has fewer values of k.
const SHORTEST_SPLIT: usize = 96;

/// A tile's rows and columns, and the splits of k.
pub type Plan = [usize; 3];

/// The small one and the large, if the kernel can take the problem.
pub(super) fn tiles<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<[[usize; 2]; 2]> {
    if size_of::<F::Input>() != size_of::<f64>() || !hopper::fits(outline) {
        return None;
    }
    let small = Pipelined::<GemmSmallDoubles<F>>::policy(VARIANT, device)?;
    let large = Pipelined::<GemmLargeDoubles<F>>::policy(VARIANT, device)?;
    Some([small, large].map(|it| [it.m, it.n]))
}

/// With no splits, and with as many as fill the device once or a few times.
pub fn plans(product: &Product, tiles: [[usize; 2]; 2]) -> impl Iterator<Item = Plan> + use<> {
    let product = *product;
    tiles.into_iter().flat_map(move |[rows, cols]| {
        let (blocks, most) = (
            product.tiles_of([rows, cols], product.sides(rows)) as usize,
            product.sizes[3] / SHORTEST_SPLIT,
        );
        let all =
            [0, 1, 2, 3].map(|rounds| (rounds * product.multiprocessors / blocks).min(most).max(1));
        let distinct = (0..all.len()).filter(move |&i| i == 0 || all[i] > all[i - 1]);
        distinct.map(move |i| [rows, cols, all[i]])
    })
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    [rows, cols, splits]: Plan,
) -> Result<()> {
    let Problem { a, b, mut c, sizes } = problem;
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, splits)?;
    let args = GemmDoublesArgs {
        a: a.into(),
        b: b.into(),
        c: c.reborrow().into(),
        partials: partials.as_mut().map(Partials::bytes),
        functor: reborrow::<F>(&mut functor),
        splits,
    };
    let small = Pipelined::<GemmSmallDoubles<F>>::policy(VARIANT, stream.device());
    match small.is_some_and(|it| [it.m, it.n] == [rows, cols]) {
        true => Pipelined::<GemmSmallDoubles<F>>::launch_variant(stream, args, VARIANT),
        false => Pipelined::<GemmLargeDoubles<F>>::launch_variant(stream, args, VARIANT),
    }?;
    partials.map_or(Ok(()), |partials| partials.finish::<F>(stream, functor, c))
}

#[derive(KernelArgs)]
struct GemmDoublesArgs<'a, A, T: Element, O: Element> {
    a: Tiled<'a, T>,
    b: Tiled<'a, T>,
    c: TiledMut<'a, O>,
    partials: Option<SliceMut<'a, u8>>,
    functor: A,
    splits: usize,
}

#[functor(
    source = "tilekit/gemm/doubles.hpp",
    functor = "tilekit::skeletons::gemm::SmallDoubles",
    skeleton = EpilogueFn,
    target = "tilekit::Sm90"
)]
struct GemmSmallDoubles<F>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands, and partials for its splits. Each
// block stores its own tile. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn> TileFn for GemmSmallDoubles<F> {
    type Args<'a> = GemmDoublesArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits
    }
}

#[functor(
    source = "tilekit/gemm/doubles.hpp",
    functor = "tilekit::skeletons::gemm::LargeDoubles",
    skeleton = EpilogueFn,
    target = "tilekit::Sm90"
)]
struct GemmLargeDoubles<F>;

// SAFETY: it is the same kernel with another tile.
unsafe impl<F: EpilogueFn> TileFn for GemmLargeDoubles<F> {
    type Args<'a> = GemmDoublesArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }

    fn splits(args: &Self::Args<'_>) -> usize {
        args.splits
    }
}
