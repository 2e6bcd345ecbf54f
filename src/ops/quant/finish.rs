//! GEMM's kernel that adds the splits of k, for this family's epilogues.

use super::epilogue::{QuantEpilogueFn, reborrow};
use crate::ops::gemm::finish::{FINISH_THREADS, FinishArgs, Partials, SPLITS_AT_ONCE};
use crate::ops::gemm::problem::Sizes;
use crate::prelude::*;

/// As [`Partials::finish`], if k was split.
pub fn finish<F: QuantEpilogueFn>(
    stream: &Stream,
    partials: Option<Partials>,
    mut functor: F::Args<'_>,
    mut c: ViewMut<'_, F::Output>,
) -> Result<()> {
    let Some(partials) = partials else { return Ok(()) };
    let args = partials.args::<f32, _, _>(reborrow::<F>(&mut functor), c.reborrow());
    args.launch::<QuantFinish<F>>(stream)
}

/// The epilogue of a product that is 0 whatever its inputs hold.
pub fn finish_nothing<F: QuantEpilogueFn>(
    stream: &Stream,
    functor: F::Args<'_>,
    c: ViewMut<'_, F::Output>,
) -> Result<()> {
    let sizes = Sizes { batches: 1, m: c.shape()[0], n: c.shape()[1], k: 0 };
    finish::<F>(stream, Some(Partials::new::<f32>(stream, sizes, 0)?), functor, c)
}

#[kernel(
    source = "tilekit/gemm/finish.hpp",
    functor = "tilekit::skeletons::gemm::Finish",
    skeleton = QuantEpilogueFn,
    constants = [FINISH_THREADS, SPLITS_AT_ONCE],
    max_threads = 128, min_blocks = 1
)]
struct QuantFinish<F>;

// SAFETY: only `finish` makes the arguments, with partials for each pack of `c`. `QuantEpilogueFn`
// vouches for the functor, which was validated.
unsafe impl<F: QuantEpilogueFn> TiledKernel for QuantFinish<F> {
    type Args<'a> = FinishArgs<'a, F::Args<'a>, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        args.block()
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(args.grid(device))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> usize {
        args.shared_bytes(device)
    }
}
