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
    pub fn finish<F: EpilogueFn>(
        self,
        stream: &Stream,
        mut functor: F::Args<'_>,
        mut c: ViewMut<'_, F::Output>,
    ) -> Result<()> {
        let args = self.args::<F::Input, _, _>(reborrow::<F>(&mut functor), c.reborrow());
        args.launch::<GemmFinish<F>>(stream)
    }

    /// For a kernel that does that, after a product of `T`.
    pub fn args<'a, T: Float, A, O: Storage>(
        &'a self,
        functor: A,
        c: ViewMut<'a, O>,
    ) -> FinishArgs<'a, A, O> {
        let [rows, cols] = [2, 1].map(|back| c.shape()[c.rank() - back]);
        let packs = c.len() / cols * cols.div_ceil(PACK_BYTES / size_of::<T::Wide>());
        let (partials, splits) = (self.buffer.as_slice(), self.splits);
        FinishArgs { first: 0, packs, rows, cols, splits, partials, c, functor }
    }
}

pub const FINISH_THREADS: u32 = 128;
/// That a thread has in flight.
pub const SPLITS_AT_ONCE: u32 = 8;
/// With more packs, the device is full without threads that share one.
const FEW_PACKS: usize = 1 << 15;

#[derive(KernelArgs)]
pub struct FinishArgs<'a, A, O: Storage> {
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

impl<'a, A, O: Storage> FinishArgs<'a, A, O> {
    pub fn launch<K: TiledKernel<Args<'a> = Self>>(mut self, stream: &Stream) -> Result<()> {
        // A grid on ROCm may be too short for all the packs.
        while self.first < self.packs {
            K::launch_by_ref(stream, &mut self)?;
            self.first += self.grid(stream.device().info()).x as usize * self.block().x as usize;
        }
        Ok(())
    }

    pub fn block(&self) -> Dim3 {
        let most = (FEW_PACKS / self.packs.max(1)).clamp(1, 16) as u32;
        let sharers = self.splits.div_ceil(SPLITS_AT_ONCE).clamp(1, most).next_power_of_two();
        Dim3::xy(FINISH_THREADS / sharers, sharers)
    }

    pub fn grid(&self, device: &DeviceInfo) -> Dim3 {
        let block = self.block();
        device.grid_capped((self.packs - self.first).div_ceil(block.x as usize), block)
    }

    /// The launch starts while the product still holds most multiprocessors. Asking for memory that
    /// it does not use keeps its blocks from piling up on the few that are free.
    pub fn shared_bytes(&self, device: &DeviceInfo) -> usize {
        let each = self.packs.div_ceil((self.block().x * device.multiprocessors) as usize);
        if device.max_cluster_blocks > 1 && each < 8 {
            device.max_shared_bytes / (each + 1)
        } else {
            0
        }
    }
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
        args.block()
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        Ok(args.grid(device))
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> usize {
        args.shared_bytes(device)
    }
}
