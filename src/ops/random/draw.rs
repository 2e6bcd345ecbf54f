//! The generator, and the kernel that all fills share.

use crate::ops::axes::PACK_BYTES;
use crate::ops::checks::check_single;
use crate::ops::{ScalarAdd, ScalarAddArgs};
use crate::prelude::*;

pub const UNIFORM: u32 = 0;
pub const NORMAL: u32 = 1;
pub const BERNOULLI: u32 = 2;
pub const INTEGERS: u32 = 3;

/// The generator Philox4x32-10, at a seed and an offset.
///
/// Each pair of those names a sequence, and an element's bits follow from them and its row-major
/// index alone. They are the same on every back end, and at any shape, strides and address.
#[derive(Debug, OpArgs)]
pub struct Philox<'a> {
    seed: u64,
    offset: u64,
    state: Option<SliceMut<'a, u64>>,
}

impl<'a> Philox<'a> {
    /// At the offset 0.
    pub fn new(seed: u64) -> Self {
        Self { seed, offset: 0, state: None }
    }

    /// Another offset gives an independent sequence, so count it up with each fill.
    pub fn offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Adds this one element to the offset, and counts it up after the fill. So each call, and each
    /// replay of a graph, draws afresh.
    pub fn state(self, state: impl Into<SliceMut<'a, u64>>) -> Self {
        Self { state: Some(state.into()), ..self }
    }

    /// Gives `draw` the seed, the offset and the state, and then counts that up.
    pub(in crate::ops) fn draw(
        self,
        stream: &Stream,
        draw: impl FnOnce([u64; 2], Option<Slice<'_, u64>>) -> Result<()>,
    ) -> Result<()> {
        let Self { seed, offset, state } = self;
        draw([seed, offset], state.as_ref().map(SliceMut::as_slice))?;
        state.map_or(Ok(()), |state| ScalarAdd::launch(stream, ScalarAddArgs::in_place(state, 1)))
    }

    pub(in crate::ops) fn check(&self) -> Result<()> {
        check_single("state", self.state.as_ref().map(SliceMut::len))
    }

    pub(super) fn fill<T: Element, const KIND: u32>(
        self,
        stream: &Stream,
        parameters: Parameters<T>,
        mut y: ViewMut<'_, T>,
    ) -> Result<()> {
        let device = stream.device().info();
        let Parameters { first, second, threshold, mean, deviation } = parameters;
        let draw = |[seed, offset]: [u64; 2], state: Option<Slice<'_, u64>>, y: SliceMut<'_, T>| {
            // The rounds' keys are worked out once for all of a thread's packs.
            let threads = (device.multiprocessors * device.max_threads_per_multiprocessor) as usize;
            let rounds = y.len() * size_of::<T>() / PACK_BYTES / threads.max(1);
            let packs_each = if device.is_plain_cpu() { 1024 } else { (rounds / 4).clamp(1, 4) };
            let args = DrawArgs {
                seed,
                offset,
                state,
                packs_each,
                y,
                first,
                second,
                threshold,
                mean,
                deviation,
            };
            Draw::<T, KIND>::launch(stream, args)
        };
        self.draw(stream, |key, state| {
            if let Some(packed) = y.reborrow().into_slice() {
                return draw(key, state, packed);
            }
            let mut packed = stream.scratch(y.len())?;
            draw(key, state, packed.as_slice_mut())?;
            stream.copy(y, &packed)
        })
    }
}

/// Each kind of fill uses some.
#[derive(Default)]
pub struct Parameters<T> {
    /// A range's ends, of which an integer one has both; or the value of a success.
    pub first: T,
    pub second: T,
    /// A word below it is a success.
    pub threshold: u64,
    pub mean: f64,
    pub deviation: f64,
}

#[derive(KernelArgs)]
struct DrawArgs<'a, T: Element> {
    seed: u64,
    offset: u64,
    state: Option<Slice<'a, u64>>,
    packs_each: usize,
    y: SliceMut<'a, T>,
    first: T,
    second: T,
    threshold: u64,
    mean: f64,
    deviation: f64,
}

#[kernel(
    source = "device/ops/random/draw.hpp",
    constants = [UNIFORM, NORMAL, BERNOULLI, INTEGERS],
    (T, KIND) = [
        (f32, 0), (f64, 0), (f16, 0), (bf16, 0), (f32, 1), (f64, 1), (f16, 1), (bf16, 1),
        (u8, 2), (u16, 2), (u32, 2), (u64, 2), (u8, 3), (u16, 3), (u32, 3), (u64, 3)
    ],
    max_threads = 256
)]
struct Draw<T, const KIND: u32>;

// SAFETY: the line clips at the end of `y`, and `validate` gives a state its element.
unsafe impl<T: Element, const KIND: u32> TiledKernel for Draw<T, KIND> {
    type Args<'a> = DrawArgs<'a, T>;

    fn validate(args: &Self::Args<'_>) -> Result<()> {
        check_single("state", args.state.as_ref().map(Slice::len))
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 1 } else { 256 })
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.y.len().div_ceil(args.packs_each * PACK_BYTES / size_of::<T>()))
    }
}
