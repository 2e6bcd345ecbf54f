//! The kernel for packed weights and one or two rows, whose time is that of reading the weights.

use bytemuck::Pod;

use super::epilogue::{QuantEpilogueFn, reborrow};
use super::few::{FEW, in_packs};
use super::pack::{PART, PackedView, STRIP};
use super::weights::WeightCodes;
use crate::ops::axes::planned_multiprocessors;
use crate::ops::gemm::few::ahead;
use crate::prelude::*;

const MAX_ROWS: usize = 2;
/// Of codes, that a warp loads at once.
const TURN_BYTES: usize = 2048;
const MIN_WARPS: usize = 4;
const MAX_WARPS: usize = 16;
/// The warps that a multiprocessor has registers for.
const RESIDENT: usize = 32;

pub fn name() -> Variant {
    FEW.configured(&["m", "n"], [MAX_ROWS, STRIP].map(|it| it as u32))
}

pub fn applies<F: QuantEpilogueFn>([m, n, k]: [usize; 3], device: &Device) -> bool {
    (1..=MAX_ROWS).contains(&m)
        && [n, k].iter().all(|len| (1..1 << 29).contains(len))
        && PackedGemv::<F>::is_available(device)
}

/// Whether a strip keeps a warp busy, and the strips are short or enough for the card.
pub fn is_faster(weights: &PackedView<'_>, device: &DeviceInfo) -> bool {
    let [strips, bytes] = [0, 1].map(|axis| weights.codes.shape()[axis]);
    bytes >= TURN_BYTES
        && (bytes <= 2 * MAX_WARPS * TURN_BYTES || 2 * strips >= planned_multiprocessors(device))
}

/// The arguments have been checked, and the kernel applies.
pub fn enqueue<F: QuantEpilogueFn>(
    stream: &Stream,
    mut functor: F::Args<'_>,
    a: View<'_, F::Input>,
    weights: &PackedView<'_>,
    mut c: ViewMut<'_, F::Output>,
) -> Result<()> {
    let &PackedView { format, group_bits, codes, groups, .. } = weights;
    let (strips, bytes) = (codes.shape()[0], [codes, groups].map(|it| it.shape()[1]));
    let room = RESIDENT * planned_multiprocessors(stream.device().info());
    let wanted = (room / strips).clamp(MIN_WARPS, MAX_WARPS);
    let warps = (1 << wanted.ilog2()).min(bytes[0].div_ceil(TURN_BYTES));
    let early_blocks = strips.min(room / warps);
    let of_codes = ahead::<u8>(early_blocks, bytes[0]) as usize;
    let mut halves = None;
    let args = PackedGemvArgs {
        early_blocks: early_blocks as u32,
        ahead_bytes: bytes.map(|own| (own * of_codes / bytes[0]) as u32),
        strip_bytes: bytes.map(|own| own as u32),
        parts: (bytes[0] * 8 / format.bits() / (STRIP * PART)) as u32,
        group_bits: group_bits as i32,
        format,
        warps: warps as u32,
        // SAFETY: the kernel reads only the views' elements, and only this launch holds the slices.
        codes: unsafe { codes.span() },
        // SAFETY: likewise.
        groups: unsafe { groups.span() },
        a: in_packs::<_, f16>(stream, a, &mut halves)?,
        c: c.reborrow(),
        functor: reborrow::<F>(&mut functor),
    };
    PackedGemv::<F>::launch(stream, args)
}

/// The pairs are for the codes and the groups.
#[derive(KernelArgs)]
struct PackedGemvArgs<'a, A, T: Storage + Pod, O: Storage + Pod> {
    /// The first round, which can start while the kernel before still runs.
    early_blocks: u32,
    ahead_bytes: [u32; 2],
    strip_bytes: [u32; 2],
    parts: u32,
    group_bits: i32,
    format: WeightCodes,
    warps: u32,
    codes: Slice<'a, u8>,
    groups: Slice<'a, u8>,
    a: View<'a, T>,
    c: ViewMut<'a, O>,
    functor: A,
}

#[kernel(
    source = "tilekit/quant/gemv.hpp",
    functor = "tilekit::skeletons::gemm::PackedGemv",
    skeleton = QuantEpilogueFn,
    archs = ["sm_80+"],
    max_threads = 512, min_blocks = 2
)]
struct PackedGemv<F>;

// SAFETY: only `enqueue` makes the arguments: packed weights, and checked operands of up to two rows, with `a` in
// whole packs. Each block stores its own columns, clipped at the edge. `QuantEpilogueFn` vouches for the functor,
// which was validated.
unsafe impl<F: QuantEpilogueFn> TiledKernel for PackedGemv<F> {
    type Args<'a> = PackedGemvArgs<'a, F::Args<'a>, F::Input, F::Output>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(32 * args.warps)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(STRIP as u32).grid_covering(args.c.shape()[1])
    }
}
