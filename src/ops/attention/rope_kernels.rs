//! The kernels of `Rope`: one for any operands, and one for those that lie in packs.

use super::rope::Rotation;
use crate::divisor;
use crate::ops::axes::PACK_BYTES;
use crate::ops::padding::lies_in_packs;
use crate::prelude::*;

/// Of one launch. Each looks through the later ones for its slot, so more would take quadratic time.
const MAX_TOKENS: usize = 2048;
/// Of one with no slots.
const MAX_GRID: usize = 1 << 29;
/// The threads that share a head.
const HEAD_THREADS: usize = 16;
/// Of a block of the kernel for packs, and the most blocks that share a token.
const PACK_THREADS: usize = 128;
const MAX_BLOCKS: usize = 65_535;

#[derive(Debug, KernelArgs)]
pub struct RotateArgs<'a, T: Element> {
    /// The first and the end of this launch's.
    pub tokens: [usize; 2],
    pub page_size: [u32; 3],
    /// Of a head, in the kernel for packs.
    pub threads_each: [u32; 3],
    pub epsilon: f32,
    pub code_scales: [f32; 2],
    pub slots: Option<Slice<'a, i32>>,
    pub rotation: Rotation<'a>,
    pub weights: Option<[Slice<'a, T>; 2]>,
    /// With none, it is `out`.
    pub q: Option<View<'a, T>>,
    pub out: ViewMut<'a, T>,
    pub k: Option<View<'a, T>>,
    pub v: Option<View<'a, T>>,
    /// With `k` there is one of these three.
    pub cache: Option<[ViewMut<'a, T>; 2]>,
    pub k_out: Option<ViewMut<'a, T>>,
    pub codes: Option<[ViewMut<'a, e4m3>; 2]>,
}

impl<T: Element> RotateArgs<'_, T> {
    pub fn cache_shapes(&self) -> Option<[&[usize]; 2]> {
        let codes = self.codes.as_ref().map(|parts| parts.each_ref().map(ViewMut::shape));
        codes.or(self.cache.as_ref().map(|parts| parts.each_ref().map(ViewMut::shape)))
    }

    /// Of a token, in `q`, `k` and `v`.
    fn heads(&self) -> usize {
        self.out.shape()[1]
            + [self.k, self.v].iter().flatten().map(|it| it.shape()[1]).sum::<usize>()
    }

    /// The threads that a head takes in the kernel for packs, if that can do the work.
    fn threads_in_packs(&self) -> Option<usize> {
        let (pack_len, table) = (PACK_BYTES / size_of::<T>(), self.rotation.table);
        let inputs = [self.q, self.k, self.v].into_iter().flatten();
        let outputs = [&self.out].into_iter().chain(&self.k_out).chain(self.cache.iter().flatten());
        let width = |view: &View<'_, T>| view.shape()[view.rank() - 1];
        let is_packed = |it: View<'_, T>| lies_in_packs(&it) && width(&it).is_multiple_of(pack_len);
        let [positions, pairs] = [0, 1].map(|axis| table.shape()[axis]);
        let widest = self.v.iter().map(width).fold(width(&self.out.as_view()), usize::max);
        let threads = widest.div_ceil(2 * pack_len);
        let suits = self.weights.is_none()
            && self.codes.is_none()
            && (1..=MAX_BLOCKS * PACK_THREADS).contains(&(threads * self.heads()))
            && pairs.is_multiple_of(pack_len)
            && table.reshape([positions, 2 * pairs]).is_ok_and(|rows| lies_in_packs(&rows))
            && inputs.chain(outputs.map(ViewMut::as_view)).all(is_packed);
        suits.then_some(threads)
    }

    /// The arguments have been checked.
    pub fn enqueue(mut self, stream: &Stream) -> Result<()> {
        let tokens = if self.heads() == 0 { 0 } else { self.out.shape()[0] };
        let threads = self.threads_in_packs();
        self.page_size = divisor(self.cache_shapes().map_or(1, |[of_keys, _]| of_keys[2]));
        self.threads_each = divisor(threads.unwrap_or(1));
        // A later launch writes over an earlier one's slots.
        let step = if self.slots.is_some() { MAX_TOKENS } else { MAX_GRID };
        (0..tokens).step_by(step).try_for_each(|first| {
            self.tokens = [first, tokens.min(first + step)];
            match threads {
                Some(_) => RotatePacks::launch_by_ref(stream, &mut self),
                None => Rotate::launch_by_ref(stream, &mut self),
            }
        })
    }
}

#[kernel(
    source = "device/ops/attention/rope.hpp",
    constants = [HEAD_THREADS],
    T = [f32, f16, bf16],
    max_threads = 1024
)]
struct Rotate<T>;

// SAFETY: only `Rope` makes the arguments, which it has checked. The kernel bounds each position and slot, only the last
// token with a slot writes it, and a thread writes only the elements that it has read itself.
unsafe impl<T: Element> TiledKernel for Rotate<T> {
    type Args<'a> = RotateArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        // Few tokens are bound by latency, so all their heads go at once.
        let is_brief = args.tokens[1] - args.tokens[0] <= device.multiprocessors as usize;
        let most = if is_brief { 1024 } else { 256 };
        Dim3::x((args.heads() * HEAD_THREADS).next_multiple_of(device.wave_size as usize).min(most)
            as u32)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.tokens[1] - args.tokens[0])
    }
}

#[kernel(source = "device/ops/attention/rope_packs.hpp", T = [f32, f16, bf16], max_threads = 128)]
struct RotatePacks<T>;

// SAFETY: as for `Rotate`, and `enqueue` launches it only for operands that lie in packs.
unsafe impl<T: Element> TiledKernel for RotatePacks<T> {
    type Args<'a> = RotateArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(PACK_THREADS as u32)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let blocks = (args.heads() * args.threads_each[0] as usize).div_ceil(PACK_THREADS);
        Ok(Dim3::xy((args.tokens[1] - args.tokens[0]) as u32, blocks as u32))
    }
}
