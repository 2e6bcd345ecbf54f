//! The sums over splits of k, and the kernel that makes the output of them.

use super::epilogue::{EpilogueFn, reborrow};
use super::problem::Sizes;
use crate::ops::axes::PACK_BYTES;
use crate::prelude::*;

/// Scratch memory that lies as `Partials` in tilekit/gemm/partials.hpp says.
pub struct Partials {
    /// Bytes, as the kernels' arguments cannot name the wide type.
    buffer: Buffer<u8>,
    splits: u32,
}

impl Partials {
    /// The elements from one row to the next.
    pub fn pitch(sizes: Sizes) -> usize {
        sizes.n.next_multiple_of(8)
    }

    pub fn new<T: Float>(stream: &Stream, sizes: Sizes, splits: usize) -> Result<Self> {
        Ok(Self { buffer: stream.scratch(Self::len::<T>(sizes, splits))?, splits: splits as u32 })
    }

    /// Of one split, for a kernel that does not write the rows' padding.
    pub fn zeroed<T: Float>(stream: &Stream, sizes: Sizes) -> Result<Self> {
        Ok(Self { buffer: stream.zeros(Self::len::<T>(sizes, 1))?, splits: 1 })
    }

    fn len<T: Float>(sizes: Sizes, splits: usize) -> usize {
        let rows = (sizes.batches * sizes.m).saturating_mul(splits);
        rows.saturating_mul(Self::pitch(sizes)).saturating_mul(size_of::<T::Wide>())
    }

    /// For a kernel that finishes its own tiles if k is in one split, and then needs none.
    pub fn if_split<T: Float>(
        stream: &Stream,
        sizes: Sizes,
        splits: usize,
    ) -> Result<Option<Self>> {
        (splits > 1).then(|| Self::new::<T>(stream, sizes, splits)).transpose()
    }

    pub fn bytes(&mut self) -> SliceMut<'_, u8> {
        self.buffer.as_slice_mut()
    }

    /// Adds the splits, and stores their epilogue in `c`, which has the sizes that `self` is for.
    pub fn finish<'a, F: EpilogueFn>(
        self,
        stream: &Stream,
        mut functor: F::Args<'a>,
        c: ViewMut<'a, F::Output>,
    ) -> Result<()> {
        let [rows, cols] = [2, 1].map(|back| c.shape()[c.rank() - back]);
        let pack_len = PACK_BYTES / size_of::<<F::Input as Float>::Wide>();
        let (packs, splits) = (c.len() / cols * cols.div_ceil(pack_len), self.splits);
        let (partials, functor) = (self.buffer.as_slice(), reborrow::<F>(&mut functor));
        let mut args = FinishArgs { first: 0, packs, rows, cols, splits, partials, c, functor };
        let (device, block) = (stream.device().info(), block(packs, splits));
        // A grid on ROCm may be too short for all the packs.
        while args.first < packs {
            GemmFinish::<F>::launch_by_ref(stream, &mut args)?;
            args.first += grid(packs - args.first, block, device).x as usize * block.x as usize;
        }
        Ok(())
    }
}

const FINISH_THREADS: u32 = 128;
/// That a thread has in flight.
const SPLITS_AT_ONCE: u32 = 8;
/// With more packs, the device is full without threads that share one.
const FEW_PACKS: usize = 1 << 15;

fn block(packs: usize, splits: u32) -> Dim3 {
    let most = (FEW_PACKS / packs.max(1)).clamp(1, 16) as u32;
    let sharers = splits.div_ceil(SPLITS_AT_ONCE).clamp(1, most).next_power_of_two();
    Dim3::xy(FINISH_THREADS / sharers, sharers)
}

fn grid(packs: usize, block: Dim3, device: &DeviceInfo) -> Dim3 {
    device.grid_capped(packs.div_ceil(block.x as usize), block)
}

#[derive(KernelArgs)]
struct FinishArgs<'a, A, O: Element> {
    /// The pack of the first thread.
    first: usize,
    packs: usize,
    rows: usize,
    cols: usize,
    splits: u32,
    partials: Slice<'a, u8>,
    c: ViewMut<'a, O>,
    functor: A,
}

#[kernel(
    source = "tilekit/gemm/finish.hpp",
    functor = "tilekit::skeletons::gemm::Finish",
    skeleton = EpilogueFn,
    constants = [FINISH_THREADS, SPLITS_AT_ONCE],
    max_threads = 128, min_blocks = 1
)]
struct GemmFinish<F>;

// SAFETY: only `finish` makes the arguments, with partials for each pack of `c`. `EpilogueFn` vouches
// for the functor, which was validated.
unsafe impl<F: EpilogueFn> TiledKernel for GemmFinish<F> {
    type Args<'a> = FinishArgs<'a, F::Args<'a>, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        block(args.packs, args.splits)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(grid(args.packs - args.first, block, device))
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
