//! The kernel for many short lines against a few, with a thread for each line.

use super::epilogue::{EpilogueFn, reborrow};
use super::few;
use super::problem::{Outline, Problem, Sizes, is_across_k};
use crate::ops::axes::planned_multiprocessors;
use crate::prelude::*;

/// The most lines of the thin operand, and the longest k.
const MAX_THIN: usize = 4;
const MAX_K: usize = 128;
/// The values of k that a thread has in flight.
const SLIM_AT_ONCE: usize = 8;
const THREADS: usize = 256;

pub(super) fn name() -> Variant {
    few::VARIANT.configured(&["m", "threads"], [MAX_THIN, THREADS].map(|it| it as u32))
}

pub(super) fn applies<F: EpilogueFn>(outline: &Outline, device: &Device) -> bool {
    let Sizes { batches, m, n, k } = outline.sizes;
    batches == 1 && m.min(n) <= MAX_THIN && k <= MAX_K && few::applies::<F>(outline, device)
}

/// Lanes whose lines lie along k each read other words of the cache, so those must be shorter.
pub(super) fn is_faster<F: EpilogueFn>(outline: &Outline, device: &Device) -> bool {
    let Sizes { m, n, k, .. } = outline.sizes;
    let is_across = is_across_k(if m > n { &outline.a } else { &outline.b });
    m.min(n) * k <= if is_across { 48 } else { 32 }
        && (is_across || k * size_of::<F::Input>() <= 64)
        && m.max(n) >= THREADS * planned_multiprocessors(device.info())
        && applies::<F>(outline, device)
}

pub fn enqueue<'a, F: EpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'a>,
    problem: Problem<'a, F::Input, F::Output>,
) -> Result<()> {
    let Problem { a, b, c, sizes: Sizes { m, n, k, .. } } = problem;
    let [thin, wide] = if m > n { [b, a] } else { [a, b] };
    let args = GemmSlimArgs {
        sizes: [m.min(n), m.max(n), k].map(|len| len as u32),
        strides: [(thin, 2), (thin, 3), (wide, 2), (wide, 3)]
            .map(|(it, axis)| it.strides()[axis] as i32),
        swaps: m > n,
        thin,
        wide,
        functor: reborrow::<F>(&mut functor),
        c,
    };
    GemmSlim::<F>::launch(stream, args)
}

#[derive(KernelArgs)]
struct GemmSlimArgs<'a, A, T: Element, O: Element> {
    /// The lines of `thin` and of `wide`, and k.
    sizes: [u32; 3],
    /// Of each of the two: between lines, and along k.
    strides: [i32; 4],
    swaps: bool,
    thin: View<'a, T>,
    wide: View<'a, T>,
    functor: A,
    c: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/gemm/slim.hpp",
    functor = "tilekit::skeletons::gemm::Slim",
    skeleton = EpilogueFn,
    constants = [SLIM_AT_ONCE],
    archs = ["sm_80+"],
    max_threads = 256
)]
struct GemmSlim<F>;

// SAFETY: only `enqueue` makes the arguments: one product whose sizes and strides fit them. Each thread stores its
// own line's results. `EpilogueFn` vouches for the functor, which was validated.
unsafe impl<F: EpilogueFn> TiledKernel for GemmSlim<F> {
    type Args<'a> = GemmSlimArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.sizes[1] as usize)
    }
}
