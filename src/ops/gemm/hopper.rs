//! The kernel for sm_90.

use super::epilogue::{EpilogueFn, reborrow};
use super::finish::Partials;
use super::problem::{Outline, Problem};
use crate::prelude::*;
use crate::{Pipelined, TileFn, Tiling, Tilings};

pub const VARIANT: Variant = Variant::specialized("hopper");

/// Whether tensor maps can describe its operands.
pub(super) fn fits(Outline { c, sizes, .. }: &Outline) -> bool {
    let lens = [sizes.batches, sizes.m, sizes.n, sizes.k];
    lens.iter().all(|len| (1..1 << 30).contains(len)) && c.shape().len() == 4
}

/// `None` if the kernel cannot take the problem.
pub(super) fn tilings<F: EpilogueFn>(outline: &Outline, device: &Device) -> Option<Tilings> {
    let (Outline { a, b, allows_tf32, .. }, bytes) = (outline, size_of::<F::Output>());
    let applies = (size_of::<F::Input>() == 2 || *allows_tf32) && fits(outline);
    applies.then(|| Pipelined::<GemmFitted<F>>::tilings(a, &b.transposed(), bytes, device))?
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
    tiling: Tiling,
) -> Result<()> {
    let Problem { a, b, mut c, sizes } = problem;
    let mut partials = Partials::if_split::<F::Input>(stream, sizes, tiling.splits)?;
    let Tiling { m, n, cluster_m, cluster_n, splits, shifts } = tiling;
    let args = GemmFittedArgs {
        a: a.into(),
        b: b.t().into(),
        c: c.reborrow().into(),
        partials: partials.as_mut().map(Partials::bytes),
        functor: reborrow::<F>(&mut functor),
        tiling: [m, n, cluster_m, cluster_n, splits, shifts.into()].map(|it| it as u32),
    };
    Pipelined::<GemmFitted<F>>::launch_variant(stream, args, VARIANT)?;
    partials.map_or(Ok(()), |partials| partials.finish::<F>(stream, functor, c))
}

#[derive(KernelArgs)]
struct GemmFittedArgs<'a, A, T: Element, O: Element> {
    a: TiledA<'a, T>,
    b: TiledB<'a, T>,
    c: TiledMut<'a, O>,
    partials: Option<SliceMut<'a, u8>>,
    functor: A,
    tiling: [u32; 6],
}

#[functor(
    source = "tilekit/gemm/hopper.hpp",
    functor = "tilekit::skeletons::gemm::FittedTiles",
    skeleton = EpilogueFn,
    target = "tilekit::Sm90"
)]
struct GemmFitted<F>;

// SAFETY: only `enqueue` makes the arguments: a problem's operands, and partials for its splits. Each
// block stores its own tile. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn> TileFn for GemmFitted<F> {
    type Args<'a> = GemmFittedArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn extent(args: &Self::Args<'_>) -> [usize; 4] {
        args.c.dims()
    }

    fn tiling(args: &Self::Args<'_>) -> Option<Tiling> {
        let [m, n, cluster_m, cluster_n, splits, shifts] = args.tiling.map(|it| it as usize);
        Some(Tiling { m, n, cluster_m, cluster_n, splits, shifts: shifts == 1 })
    }
}
