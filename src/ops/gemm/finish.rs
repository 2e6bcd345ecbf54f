//! The sums over splits of k, and the kernel that makes the output of them.

use super::epilogue::EpilogueFn;
use super::problem::Sizes;
use crate::ops::axes::PACK_BYTES;
use crate::ops::scratch::Scratch;
use crate::prelude::*;

/// Scratch memory that lies as `Partials` in tilekit/gemm/partials.hpp says.
pub struct Partials {
    /// Bytes, as the kernels' arguments cannot name the wide type.
    pub bytes: Scratch<u8>,
    splits: u32,
}

impl Partials {
    /// The elements from one row to the next.
    pub fn pitch(sizes: Sizes) -> usize {
        sizes.n.next_multiple_of(8)
    }

    pub fn new<T: Float>(stream: &Stream, sizes: Sizes, splits: u32) -> Result<Self> {
        let len = Self::bytes::<T>(sizes, splits);
        Ok(Self { bytes: Scratch::new(len, |len| stream.scratch(len))?, splits })
    }

    /// Of one split, for a kernel that does not write the rows' padding.
    pub fn zeroed<T: Float>(stream: &Stream, sizes: Sizes) -> Result<Self> {
        Ok(Self {
            bytes: Scratch::new(Self::bytes::<T>(sizes, 1), |len| stream.zeros(len))?,
            splits: 1,
        })
    }

    fn bytes<T: Float>(sizes: Sizes, splits: u32) -> usize {
        let rows = sizes.batches * sizes.m * splits as usize;
        rows.saturating_mul(Self::pitch(sizes)).saturating_mul(size_of::<T::Wide>())
    }

    /// For a kernel that finishes its own tiles if k is in one split, and then needs none.
    pub fn if_split<T: Float>(stream: &Stream, sizes: Sizes, splits: u32) -> Result<Self> {
        Self::new::<T>(stream, sizes, if splits > 1 { splits } else { 0 })
    }

    /// Adds the splits, and stores their epilogue in `c`, which has the sizes that `self` is for.
    pub fn finish<'a, F: EpilogueFn>(
        mut self,
        stream: &Stream,
        functor: F::Args<'a>,
        c: ViewMut<'a, F::Output>,
    ) -> Result<()> {
        let cols = c.shape()[c.rank() - 1];
        let packs = c.len() / cols * cols.div_ceil(PACK_BYTES / size_of::<F::Output>());
        // SAFETY: `args` is dropped first.
        let partials = unsafe { self.bytes.lend(&c) };
        let mut args = FinishArgs { first: 0, packs, splits: self.splits, partials, functor, c };
        // A grid on ROCm may be too short for all the packs.
        while args.first < packs {
            GemmFinish::<F>::launch_by_ref(stream, &mut args)?;
            args.first += grid(packs - args.first, stream.device().info()).x as usize * THREADS;
        }
        Ok(())
    }
}

const THREADS: usize = 128;

fn grid(packs: usize, device: &DeviceInfo) -> Dim3 {
    device.grid_capped(packs.div_ceil(THREADS), Dim3::x(THREADS as u32))
}

#[derive(KernelArgs)]
struct FinishArgs<'a, A, O: Element> {
    /// The pack of the first thread.
    first: usize,
    packs: usize,
    splits: u32,
    partials: SliceMut<'a, u8>,
    functor: A,
    c: ViewMut<'a, O>,
}

#[kernel(
    source = "tilekit/gemm/finish.hpp",
    functor = "tilekit::detail::gemm::Finish",
    skeleton = EpilogueFn,
    max_threads = 256
)]
struct GemmFinish<F>;

// SAFETY: only `finish` makes the arguments, with partials for each pack of `c`. `EpilogueFn` vouches
// for the functor, which was validated.
unsafe impl<F: EpilogueFn> TiledKernel for GemmFinish<F> {
    type Args<'a> = FinishArgs<'a, F::Args<'a>, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(THREADS as u32)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(grid(args.packs - args.first, device))
    }

    /// The launch starts while the product still holds most multiprocessors. Asking for memory that
    /// it does not use keeps its blocks from piling up on the few that are free.
    fn dynamic_shared_bytes(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> usize {
        let each = args.packs.div_ceil((block.x * device.multiprocessors) as usize);
        if device.max_cluster_blocks > 1 && each < 8 {
            device.max_shared_bytes / (each + 1)
        } else {
            0
        }
    }
}
