//! A radix sort of long lines, a byte of the keys in each pass.

use super::keys::{KeyOrder, Ordering};
use super::lines::CAPACITY;
use super::packed::{self, axis_last};
use crate::prelude::*;

const DIGITS: usize = 256;
const RADIX_THREADS: usize = 512;
/// Of a thread, and the same for keys of 8 bytes.
const KEYS_EACH: usize = 15;
const LONG_KEYS_EACH: usize = 12;

/// The most keys of a line in one launch, which bounds the status words and their counts.
pub const PORTION: usize = 1 << 28;

/// Of `DigitCounts`.
const COUNT_THREADS: u32 = 512;

/// What moves with the keys, as bytes.
enum Payload<'a> {
    None,
    /// Elements of this size.
    Values(usize, Slice<'a, u8>, SliceMut<'a, u8>),
    Indices(SliceMut<'a, u8>),
}

/// Each line has scratch memory and a block, so there must not be many short ones.
pub fn takes(len: usize, elements: usize) -> bool {
    len > CAPACITY / 2 || elements <= 16 * len
}

/// Sorts all of each line, which is not empty, in launches of up to `portion` keys. `values`, of 4 or
/// 8 bytes, move with the keys unless the indices do.
pub fn enqueue<W: Element, V: Element>(
    stream: &Stream,
    work: Ordering<'_, W>,
    values: Option<(View<'_, V>, ViewMut<'_, V>)>,
    portion: usize,
) -> Result<()> {
    let (len, Ordering { order, axis, x, y, indices, .. }) = (work.len(), work);
    let (axes, mut key_copy, mut value_copy) = (&axis_last(axis, x.rank()), None, None);
    let keys = packed::input(stream, x.permute(axes)?, &mut key_copy)?;
    packed::output(stream, y.map(|y| y.permute(axes)).transpose()?, |sorted| {
        let sort =
            |payload: Payload<'_>| sort(stream, (order, len, portion), keys, sorted, payload);
        match (indices, values) {
            (Some(indices), _) => packed::output(stream, Some(indices.permute(axes)?), |indices| {
                sort(indices.map_or(Payload::None, |it| Payload::Indices(it.into_bytes())))
            }),
            (None, Some((from, to))) => {
                let from =
                    packed::input(stream, from.permute(axes)?, &mut value_copy)?.into_bytes();
                packed::output(stream, Some(to.permute(axes)?), |to| {
                    sort(to.map_or(Payload::None, |to| {
                        Payload::Values(size_of::<V>(), from, to.into_bytes())
                    }))
                })
            }
            (None, None) => sort(Payload::None),
        }
    })
}

fn sort<W: Element>(
    stream: &Stream,
    (order, len, portion): (KeyOrder, usize, usize),
    keys: Slice<'_, W>,
    sorted: Option<SliceMut<'_, W>>,
    payload: Payload<'_>,
) -> Result<()> {
    let (lines, passes, tile_len) = (keys.len() / len, order.bytes(), tile_len::<W>());
    // Beside narrow keys, status words are much of the scratch memory.
    let portions =
        len.div_ceil(if size_of::<W>() < 4 { portion.min(PORTION / 2) } else { portion });
    let tiles = len.div_ceil(portions).div_ceil(tile_len);
    // After those of the passes, portions hand theirs on through two more sets in turn.
    let offsets_per_line = DIGITS * (passes + if portions > 1 { 2 } else { 0 });
    let mut offsets = packed::cleared(stream, lines * offsets_per_line)?;
    let mut statuses = packed::cleared(stream, DIGITS * (1 + lines * tiles))?;
    let device = stream.device().info();
    let pieces = (4 * device.multiprocessors as usize / lines).clamp(1, len.div_ceil(tile_len));
    let piece_len = len.div_ceil(pieces).min(1 << 30);
    let args = DigitCountsArgs {
        order,
        len,
        piece_len,
        pieces: len.div_ceil(piece_len),
        passes: passes as u32,
        copies: if device.is_plain_cpu() { 1 } else { 32 / size_of::<W>() as u32 },
        offsets_per_line,
        offsets: offsets.as_slice_mut(),
        keys,
    };
    DigitCounts::launch(stream, args)?;
    DigitOffsets::launch(stream, offsets.as_slice_mut())?;

    // Indices that fit 32 bits are widened in the last pass alone.
    let (value_bytes, values, mut sorted_values, is_narrow) = match payload {
        Payload::None => (0, None, None, false),
        Payload::Values(bytes, from, to) => (bytes, Some(from), Some(to), false),
        Payload::Indices(to) if len <= 1 << 32 => (4, None, Some(to), true),
        Payload::Indices(to) => (8, None, Some(to), false),
    };
    // The passes write the outputs and scratch memory in turn, and the last writes the outputs.
    let spare = |needs: usize| if passes > needs { keys.len() } else { 0 };
    let mut other_keys = stream.scratch::<W>(spare(1))?;
    let mut other_values = stream.scratch::<u8>(spare(1) * value_bytes)?;
    let mut stand_in = stream.scratch::<W>(if sorted.is_none() { spare(2) } else { 0 })?;
    let (wants_keys, mut sorted) = (sorted.is_some(), sorted.unwrap_or(stand_in.as_slice_mut()));
    let mut no_values = stream.scratch::<u8>(0)?;
    let mut sorted_values = sorted_values.take().unwrap_or(no_values.as_slice_mut());
    for pass in 0..passes {
        let (mut from, mut to) = (
            (other_keys.as_slice_mut(), other_values.as_slice_mut()),
            (sorted.reborrow(), sorted_values.reborrow()),
        );
        if (passes - pass).is_multiple_of(2) {
            (from, to) = (to, from);
        }
        let is_last = pass == passes - 1;
        let mut args = RadixArgs {
            order,
            len,
            first: 0,
            tiles,
            ahead: 2 * device.multiprocessors as usize,
            launch: (pass * portions) as u32,
            shift: 8 * pass as u32,
            value_bytes: value_bytes as u32,
            widens: is_narrow && is_last,
            offsets_per_line,
            offsets_from: pass * DIGITS,
            offsets_to: None,
            offsets: offsets.as_slice_mut(),
            statuses: statuses.as_slice_mut(),
            keys: if pass == 0 { keys } else { from.0.as_slice() },
            sorted_keys: if is_last && !wants_keys { to.0.slice_mut(..0)? } else { to.0 },
            values: if pass == 0 {
                values.unwrap_or(from.1.as_slice().slice(..0)?)
            } else {
                from.1.as_slice()
            },
            sorted_values: to.1,
        };
        for portion in 0..portions {
            let next = (passes + portion % 2) * DIGITS;
            args.offsets_to = (portion + 1 < portions).then_some(next);
            RadixPass::launch_by_ref(stream, &mut args)?;
            (args.first, args.launch, args.offsets_from) =
                (args.first + tiles * tile_len, args.launch + 1, next);
        }
    }
    Ok(())
}

fn tile_len<W>() -> usize {
    RADIX_THREADS * if size_of::<W>() == 8 { LONG_KEYS_EACH } else { KEYS_EACH }
}

#[derive(KernelArgs)]
struct DigitCountsArgs<'a, T: Element> {
    order: KeyOrder,
    len: usize,
    piece_len: usize,
    /// Of each line.
    pieces: usize,
    passes: u32,
    copies: u32,
    offsets_per_line: usize,
    offsets: SliceMut<'a, u64>,
    keys: Slice<'a, T>,
}

#[kernel(source = "device/ops/select/digits.hpp", constants = [DIGITS], T = [u8, u16, u32, u64], max_threads = 512)]
struct DigitCounts<T>;

// SAFETY: only `sort` makes the arguments, with pieces that cover each line, and offsets for each pass.
unsafe impl<T: Element> TiledKernel for DigitCounts<T> {
    type Args<'a> = DigitCountsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 1 } else { COUNT_THREADS })
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.keys.len() / args.len * args.pieces)
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> usize {
        size_of::<T>() * DIGITS * args.copies as usize * size_of::<u32>()
    }
}

#[kernel(source = "device/ops/select/digit_offsets.hpp", max_threads = 256)]
struct DigitOffsets;

// SAFETY: each thread has one element, as the grid covers only whole blocks of them.
unsafe impl TiledKernel for DigitOffsets {
    type Args<'a> = SliceMut<'a, u64>;

    fn validate(_counts: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_counts: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(DIGITS as u32)
    }

    fn grid_size(counts: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(counts.len() / DIGITS)
    }
}

#[derive(KernelArgs)]
struct RadixArgs<'a, T: Element> {
    order: KeyOrder,
    len: usize,
    /// The portion's first key, and its tiles, in each line.
    first: usize,
    tiles: usize,
    /// The block of a tile so much further starts when this one ends, so its keys are fetched now.
    ahead: usize,
    /// The number of launches before this one.
    launch: u32,
    shift: u32,
    value_bytes: u32,
    /// Whether values of 4 bytes are written as 8.
    widens: bool,
    offsets_per_line: usize,
    /// Among a line's offsets, this portion's and the next one's.
    offsets_from: usize,
    offsets_to: Option<usize>,
    offsets: SliceMut<'a, u64>,
    /// A row that starts with the count of tickets, and then one for each tile.
    statuses: SliceMut<'a, u32>,
    keys: Slice<'a, T>,
    /// It is empty if they are not wanted.
    sorted_keys: SliceMut<'a, T>,
    /// If it is empty, each key's value is its index.
    values: Slice<'a, u8>,
    sorted_values: SliceMut<'a, u8>,
}

#[kernel(
    source = "device/ops/select/radix.hpp",
    constants = [DIGITS, RADIX_THREADS, KEYS_EACH, LONG_KEYS_EACH],
    T = [u8, u16, u32, u64],
    max_threads = 512, min_blocks = 2
)]
struct RadixPass<T>;

// SAFETY: only `sort` makes the arguments. The offsets were counted from these very keys, so their
// places are a permutation of each line. There is a block for each ticket, which waits only for earlier
// ones, and each launch leaves every status word as the next expects it.
unsafe impl<T: Element> TiledKernel for RadixPass<T> {
    type Args<'a> = RadixArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::x(if device.is_plain_cpu() { 1 } else { RADIX_THREADS as u32 })
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(1).grid_covering(args.statuses.len() / DIGITS - 1)
    }

    fn dynamic_shared_bytes(args: &Self::Args<'_>, _block: Dim3, device: &DeviceInfo) -> usize {
        let counts = RADIX_THREADS / device.wave_size as usize * DIGITS * size_of::<u32>();
        counts.max(tile_len::<T>() * size_of::<T>().max(args.value_bytes as usize))
    }
}
