//! The kernel for `f64` on sm_90.

use super::cost::Product;
use super::epilogue::{EpilogueFn, reborrow};
use super::finish::Partials;
use super::hopper::{self, VARIANT};
use super::problem::{Outline, Problem, is_across_k};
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
    let small = Pipelined::<GemmDoubles<F, false>>::policy(VARIANT, device)?;
    let large = Pipelined::<GemmDoubles<F, true>>::policy(VARIANT, device)?;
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
    let are_k_major = [a, b].map(|view| !is_across_k(view.layout()));
    let args = GemmDoublesArgs {
        a: if are_k_major[0] { a } else { a.t() }.into(),
        b: if are_k_major[1] { b } else { b.t() }.into(),
        are_k_major,
        k: sizes.k as i32,
        c: c.reborrow().into(),
        partials: partials.as_mut().map(Partials::bytes),
        functor: reborrow::<F>(&mut functor),
        splits,
    };
    let small = Pipelined::<GemmDoubles<F, false>>::policy(VARIANT, stream.device());
    match small.is_some_and(|it| [it.m, it.n] == [rows, cols]) {
        true => Pipelined::<GemmDoubles<F, false>>::launch_variant(stream, args, VARIANT),
        false => Pipelined::<GemmDoubles<F, true>>::launch_variant(stream, args, VARIANT),
    }?;
    partials.map_or(Ok(()), |partials| partials.finish::<F>(stream, functor, c))
}

#[derive(KernelArgs)]
struct GemmDoublesArgs<'a, A, T: Element, O: Element> {
    a: Tiled<'a, T>,
    b: Tiled<'a, T>,
    c: TiledMut<'a, O>,
    are_k_major: [bool; 2],
    k: i32,
    partials: Option<SliceMut<'a, u8>>,
    functor: A,
    splits: usize,
}

#[functor(
    source = "tilekit/gemm/doubles.hpp",
    functor = "tilekit::skeletons::gemm::Doubles",
    skeleton = EpilogueFn,
    target = "tilekit::Sm90",
    IS_LARGE = [false, true]
)]
struct GemmDoubles<F, const IS_LARGE: bool>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands, and partials for its splits. Each
// block stores its own tile. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn, const IS_LARGE: bool> TileFn for GemmDoubles<F, IS_LARGE> {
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
