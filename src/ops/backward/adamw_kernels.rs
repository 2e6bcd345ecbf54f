//! AdamW's kernels. Only that op makes their arguments, from checked ones.

use super::adamw::Parameter;
use crate::prelude::*;

/// Of one launch, whose arguments hold them. It is a power of two.
pub const TENSORS: usize = 32;
/// What a thread moves at a time.
const PACK_LEN: usize = 4;

fn threads(device: &DeviceInfo) -> Dim3 {
    Dim3::x(if device.is_plain_cpu() { 1 } else { 256 })
}

/// How a launch's tensors are dealt to its blocks.
#[derive(Clone, Copy, KernelArgs)]
pub struct Stretches {
    packs_each: u32,
    /// The blocks up to each tensor's last.
    ends: [u32; TENSORS],
}

impl Stretches {
    /// A GPU's threads take so many packs each.
    pub fn new<G: Element>(
        tensors: &[Option<Slice<'_, G>>],
        packs_each: u32,
        device: &DeviceInfo,
    ) -> Result<Self> {
        let packs_each = if device.is_plain_cpu() { 4096 } else { packs_each };
        let each = (packs_each * threads(device).x) as usize * PACK_LEN;
        let (mut ends, mut blocks) = ([0; TENSORS], 0);
        for (index, end) in ends.iter_mut().enumerate() {
            blocks += tensors.get(index).copied().flatten().map_or(0, |it| it.len().div_ceil(each));
            *end = Dim3::x(1).grid_covering(blocks)?.x;
        }
        Ok(Self { packs_each, ends })
    }

    pub fn blocks(&self) -> usize {
        self.ends[TENSORS - 1] as usize
    }
}

/// The methods of a kernel whose arguments have `stretches`.
macro_rules! by_stretches {
    () => {
        fn validate(_args: &Self::Args<'_>) -> Result<()> {
            Ok(())
        }

        fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
            threads(device)
        }

        fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
            Ok(Dim3::x(args.stretches.blocks() as u32))
        }
    };
}

#[derive(KernelArgs)]
pub struct SquareGradientsArgs<'a, G: Element> {
    pub stretches: Stretches,
    /// One for each block.
    pub squares: SliceMut<'a, f64>,
    pub gradients: [Option<Slice<'a, G>>; TENSORS],
}

#[kernel(
    source = "device/ops/backward/adamw_squares.hpp",
    constants = [TENSORS, PACK_LEN],
    G = [f32, f16, bf16],
    max_threads = 256
)]
pub struct SquareGradients<G>;

// SAFETY: a block's tensor is there, as it has blocks, and its loads clip.
unsafe impl<G: Element> TiledKernel for SquareGradients<G> {
    type Args<'a> = SquareGradientsArgs<'a, G>;

    by_stretches!();
}

#[derive(KernelArgs)]
pub struct BeginStepArgs<'a> {
    pub log_betas: [f64; 2],
    pub gradient_scale: f64,
    pub max_norm: f64,
    pub rate: f32,
    pub device_rate: Option<Slice<'a, f32>>,
    /// These two come together.
    pub squares: Option<Slice<'a, f64>>,
    pub norm: Option<SliceMut<'a, f32>>,
    pub step: SliceMut<'a, u64>,
    /// That of the gradients, the rate, the step's size, that of the root, and whether the step is skipped.
    pub factors: SliceMut<'a, [f32; 5]>,
}

#[kernel(source = "device/ops/backward/adamw_begin.hpp", max_threads = 32)]
pub struct BeginStep;

// SAFETY: it is one thread, and each slice has one element.
unsafe impl TiledKernel for BeginStep {
    type Args<'a> = BeginStepArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(1)
    }

    fn grid_size(_args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(1))
    }
}

#[derive(KernelArgs)]
pub struct UpdateWeightsArgs<'a, G: Element, R: Element> {
    pub stretches: Stretches,
    /// One less each beta.
    pub complements: [f32; 2],
    pub second_beta: f32,
    pub epsilon: f32,
    pub factors: Slice<'a, [f32; 5]>,
    pub tensors: [Option<Parameter<'a, G, R>>; TENSORS],
}

#[kernel(
    source = "device/ops/backward/adamw_update.hpp",
    constants = [TENSORS, PACK_LEN],
    (G, R) = [(f32, f32), (f32, f16), (f32, bf16), (f16, f16), (bf16, bf16), (f16, f32), (bf16, f32)],
    max_threads = 256
)]
pub struct UpdateWeights<G, R>;

// SAFETY: as for `SquareGradients`, and each thread has its own elements.
unsafe impl<G: Element, R: Element> TiledKernel for UpdateWeights<G, R> {
    type Args<'a> = UpdateWeightsArgs<'a, G, R>;

    by_stretches!();
}
