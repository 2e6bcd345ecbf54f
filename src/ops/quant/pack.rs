//! Weights in the layout that the kernel decodes.

use std::marker::PhantomData;

use super::weights::{CodeSource, WeightCodes, Weights};
use crate::ops::{Cast, CastArgs};
use crate::prelude::*;

/// Of a strip of 16 columns, as `tilekit::PackedTile` has them: its codes for a step, and a group's words.
const PACKED_STEP_BYTES: usize = 1024;
const PACKED_GROUP_BYTES: usize = 64;
pub const STRIP: usize = 16;
/// Of k: a part of a step, and the shortest group.
pub const PART: usize = 64;
const MIN_GROUP: usize = 32;
/// So that a strip's bytes are a tiled operand's row.
const MAX_K: usize = 1 << 26;

/// A quantized `[k, n]` matrix on one device, for [`PackedGemm`](super::PackedGemm) with an `a` of `T`.
///
/// Its layout depends on the device and may change with any release, so there is no way to store it: pack
/// the weights when they are loaded.
#[derive(Debug)]
pub struct PackedWeights<T> {
    format: WeightCodes,
    shape: [usize; 2],
    group_bits: u32,
    codes: Buffer<u8>,
    groups: Buffer<u8>,
    order: Option<Buffer<u32>>,
    element: PhantomData<fn() -> T>,
}

/// [`PackedWeights`] among an op's arguments. The views have a row for each strip.
#[derive(Debug, Clone, Copy, OpArgs)]
pub(super) struct PackedView<'a> {
    pub format: WeightCodes,
    pub shape: [usize; 2],
    pub group_bits: u32,
    pub codes: View<'a, u8>,
    pub groups: View<'a, u8>,
    /// The columns of `a` that the weights' rows go with.
    pub order: Option<Slice<'a, u32>>,
}

impl PackedView<'_> {
    pub fn steps(&self) -> usize {
        self.codes.shape()[1] / PACKED_STEP_BYTES
    }
}

impl<T: Float> PackedWeights<T> {
    /// Packs weights that are on the stream's device, for `f16` or `bf16`, and waits for that. Each scale is
    /// rounded to `T`, and so is each weight when it is decoded.
    pub fn new<S: Element>(stream: &Stream, weights: Weights<'_, S>) -> Result<Self> {
        let shape @ [k, n] = check(&weights)?;
        let Weights { format, codes: source, scales, zeros, group, g_idx } = weights;
        let order = g_idx.map(|g_idx| order_of(g_idx, k, group)).transpose()?.flatten();
        let order = order.map(|order| stream.upload(&order)).transpose()?;
        let (strips, bits) = (n.div_ceil(STRIP), format.bits());
        let parts = k.next_multiple_of(PART * 8 / bits) / PART;
        let mut codes = stream.scratch(strips * parts * PART * STRIP * bits / 8)?;
        let mut groups = stream.scratch(strips * scales.shape()[0] * PACKED_GROUP_BYTES)?;
        let (mut wide, mut is_bad) = (stream.scratch(scales.len())?, stream.zeros(2)?);
        Cast::launch(stream, CastArgs::new(scales, wide.view_mut(scales.shape())?))?;
        let group_bits = if group >= k { MAX_K.ilog2() } else { group.ilog2() };
        let is_integer = matches!(format, WeightCodes::U4 | WeightCodes::U8);
        let args = PackWeightsArgs {
            format,
            k,
            n,
            parts,
            group_bits,
            zero: if is_integer { 1 << (bits - 1) } else { 0 },
            most: (1 << bits) - 1,
            weights: source,
            zeros,
            scales: wide.view(scales.shape())?,
            order: order.as_ref().map(Buffer::as_slice),
            codes: codes.as_slice_mut(),
            groups: groups.as_slice_mut(),
            is_bad: is_bad.as_slice_mut(),
        };
        PackWeights::<T>::launch(stream, args)?;
        let is_bad = stream.download(&is_bad)?;
        if is_bad[0] != 0 {
            let problem = "or `zeros` has an integer outside the 4 bits' range of -8 to 7";
            return Err(Error::invalid_argument("codes", problem));
        }
        if is_bad[1] != 0 {
            let problem = format!("has one that is past the range of {}", T::NAME);
            return Err(Error::invalid_argument("scales", problem));
        }
        Ok(Self { format, shape, group_bits, codes, groups, order, element: PhantomData })
    }
}

impl<T> PackedWeights<T> {
    /// Its k and its n.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub(super) fn view(&self) -> PackedView<'_> {
        let strips = self.shape[1].div_ceil(STRIP);
        let [codes, groups] = [&self.codes, &self.groups]
            .map(|it| it.view([strips, it.len() / strips.max(1)]).expect("strips are alike"));
        let Self { format, shape, group_bits, .. } = *self;
        let order = self.order.as_ref().map(Buffer::as_slice);
        PackedView { format, shape, group_bits, codes, groups, order }
    }
}

/// Gives k and n.
fn check<S: Element>(weights: &Weights<'_, S>) -> Result<[usize; 2]> {
    let &Weights { format, codes, scales, zeros, group, .. } = weights;
    let (&[rows, cols], [down, across]) = (codes.shape(), codes.per_unit()) else {
        let problem = format!("is {:?}; it must be a matrix", codes.shape());
        return Err(Error::invalid_argument("codes", problem));
    };
    let [k, n] = [rows.saturating_mul(down), cols.saturating_mul(across)];
    if k > MAX_K || n > 1 << 30 {
        let problem = format!("make a matrix of {k} × {n}; the limits are 2²⁶ and 2³⁰");
        return Err(Error::invalid_argument("codes", problem));
    }
    if group < k.max(1) && !(group.is_power_of_two() && group >= MIN_GROUP) {
        let problem = format!(
            "is {group}, for weights of {k} × {n}; it must be a power of two from {MIN_GROUP} up, or all of k"
        );
        return Err(Error::invalid_argument("group", problem));
    }
    let check = |name, shape: &[usize], per_unit: usize| {
        let wanted = [k.div_ceil(group), n.div_ceil(per_unit)];
        let problem = || {
            format!(
                "is {shape:?}; for weights of {k} × {n} in groups of {group}, it must be {wanted:?}"
            )
        };
        (shape == wanted).then_some(()).ok_or_else(|| Error::invalid_argument(name, problem()))
    };
    check("scales", scales.shape(), 1)?;
    match zeros {
        Some(_) if format == WeightCodes::E4m3 => {
            Err(Error::invalid_argument("zeros", "are for integers, and these codes are floats"))
        }
        Some(zeros) => check("zeros", zeros.shape(), zeros.per_unit()[1]),
        None => Ok(()),
    }?;
    Ok([k, n])
}

/// The values of k by their groups, unless they are in that order.
fn order_of(g_idx: &[i32], k: usize, group: usize) -> Result<Option<Vec<u32>>> {
    let mut order = Vec::from_iter(0..g_idx.len().min(k) as u32);
    order.sort_by_key(|&i| g_idx[i as usize]);
    let is_in_place = |(place, &i): (usize, &u32)| g_idx[i as usize] as usize == place / group;
    if g_idx.len() != k || !order.iter().enumerate().all(is_in_place) {
        let problem = format!(
            "has {} elements; it needs one for each of the {k} rows, and each group from 0 on {group} times",
            g_idx.len()
        );
        return Err(Error::invalid_argument("g_idx", problem));
    }
    Ok(Some(order).filter(|order| !order.is_sorted()))
}

#[derive(KernelArgs)]
struct PackWeightsArgs<'a> {
    format: WeightCodes,
    k: usize,
    n: usize,
    parts: usize,
    group_bits: u32,
    /// The zero point where there are no `zeros`, and the greatest code.
    zero: u32,
    most: u32,
    weights: CodeSource<'a>,
    zeros: Option<CodeSource<'a>>,
    scales: View<'a, f32>,
    order: Option<Slice<'a, u32>>,
    codes: SliceMut<'a, u8>,
    groups: SliceMut<'a, u8>,
    /// For a code, and for a scale.
    is_bad: SliceMut<'a, u32>,
}

#[kernel(
    source = "device/ops/quant/pack.hpp",
    constants = [PACKED_STEP_BYTES, PACKED_GROUP_BYTES],
    T = [f16, bf16],
    max_threads = 256
)]
struct PackWeights<T>;

// SAFETY: only `PackedWeights::new` makes the arguments: checked shapes, an order of the rows that it has
// made itself, and whole buffers, of which each word has one writer.
unsafe impl<T: Element> TiledKernel for PackWeights<T> {
    type Args<'a> = PackWeightsArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(256)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, device: &DeviceInfo) -> Result<Dim3> {
        block.grid_covering(args.n.div_ceil(STRIP) * args.parts * device.wave_size as usize)
    }
}
