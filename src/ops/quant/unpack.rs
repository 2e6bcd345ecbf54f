//! Packed weights as a plain matrix, for a product with so many rows that it pays to decode them once.

use super::pack::{PART, PackedView, STRIP};
use super::weights::WeightCodes;
use crate::prelude::*;

/// The rows and the pitch of the weights' transpose, with their padding.
pub fn padded(weights: PackedView<'_>) -> [usize; 2] {
    [weights.shape[1].next_multiple_of(STRIP), weights.steps() * PART * 8 / weights.format.bits()]
}

/// That transpose. Its k is not 0.
pub fn unpacked<T: Storage>(stream: &Stream, weights: PackedView<'_>) -> Result<Buffer<T>> {
    let [rows, pitch] = padded(weights);
    let mut all = stream.scratch(rows * pitch)?;
    let args = UnpackWeightsArgs {
        format: weights.format,
        strips: rows / STRIP,
        parts: pitch / PART,
        group_bits: weights.group_bits,
        group_count: weights.shape[0].div_ceil(1 << weights.group_bits),
        codes: weights.codes,
        groups: weights.groups,
        weights: all.as_slice_mut(),
    };
    UnpackWeights::launch(stream, args)?;
    Ok(all)
}

#[derive(KernelArgs)]
struct UnpackWeightsArgs<'a, T: Storage> {
    format: WeightCodes,
    strips: usize,
    parts: usize,
    group_bits: u32,
    group_count: usize,
    codes: View<'a, u8>,
    groups: View<'a, u8>,
    weights: SliceMut<'a, T>,
}

#[kernel(source = "device/ops/quant/unpack.hpp", T = [f16, bf16], max_threads = 256)]
struct UnpackWeights<T>;

// SAFETY: only `unpacked` makes the arguments: whole packed weights, and a buffer with all their padding, of
// which each element has one writer.
unsafe impl<T: Storage> TiledKernel for UnpackWeights<T> {
    type Args<'a> = UnpackWeightsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(256)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.strips * args.parts * device.wave_size as usize)
    }
}
