//! The start of each line's order, by a team for each.

use super::keys::{KeyOrder, Ordering};
use crate::ops::axes::{Axes, Axis};
use crate::prelude::*;

/// Of a thread.
const ITEMS: usize = 8;
const MAX_THREADS: usize = 512;
/// The items that a team holds.
pub const CAPACITY: usize = MAX_THREADS * ITEMS;

/// Long lines are cut into groups, and only those with the best keys are looked at again.
const GROUP_BYTES: usize = 256;
const GROUP_THREADS: usize = 8;

/// Whether a team can take lines of this length. An index has 32 bits, of which one value is spare.
pub fn takes(len: usize, k: usize) -> bool {
    len <= CAPACITY || (k <= CAPACITY / 2 && len < u32::MAX as usize)
}

/// It [`takes`] the lines, and there is an output element.
pub fn enqueue<W: Element>(stream: &Stream, work: Ordering<'_, W>) -> Result<()> {
    let (Ordering { order, axis, k, x, y, indices }, device) = (work, stream.device().info());
    let strides = [
        x.strides(),
        y.as_ref().map_or(&[], |it| it.strides()),
        indices.as_ref().map_or(&[], |it| it.strides()),
    ];
    let (line, others) = Axes::new(x.shape(), strides).split_off(axis);
    let others = others.sorted_by(0).merged();
    let (lines, outputs) = (others.count(), others.clone().after(Axis { len: k, ..line }));
    let x = others.after(line).view(0, x)?;
    let y = y.map(|y| outputs.view_mut(1, y)).transpose()?;
    let indices = indices.map(|indices| outputs.view_mut(2, indices)).transpose()?;
    let mut args =
        LinesArgs { order, lines, k: k as u32, team: 1, groups: None, bests: None, x, y, indices };

    // The first `k` of a line lie in the `k` groups whose best keys are first. That takes one
    // reading at the memory's speed, whatever the keys are.
    let (group_len, mut room) = (GROUP_BYTES / size_of::<W>(), None);
    if line.len > CAPACITY.max(4 * k * group_len) {
        let groups = line.len.div_ceil(group_len);
        let mut all = stream.scratch::<W>(lines * groups)?;
        GroupBests::launch(stream, GroupBestsArgs { order, groups, bests: all.as_slice_mut(), x })?;
        let (bests, numbers) =
            room.insert((stream.scratch(lines * k)?, stream.scratch(lines * k)?));
        let (y, indices) = (Some(bests.view_mut([lines, k])?), Some(numbers.view_mut([lines, k])?));
        let (order, x) = (KeyOrder::new::<W>(false, None), all.view([lines, groups])?);
        enqueue(stream, Ordering { order, axis: 1, k, x, y, indices })?;
        (args.bests, args.groups) = (Some(bests.as_slice()), Some(numbers.as_slice()));
    }

    let len = if args.groups.is_some() { k * group_len } else { line.len };
    let whole = len.div_ceil(ITEMS).next_power_of_two();
    // Few lines are bound by latency, so they get as many threads as they can use.
    let spare = (device.multiprocessors as usize * 1024 / lines).max(1).next_power_of_two();
    if k <= ITEMS && args.groups.is_none() {
        let team = (whole / 8).max(spare).min(whole).min(device.wave_size as usize);
        args.team = if device.is_plain_cpu() { 1 } else { team as u32 };
        return TopFew::launch(stream, args);
    }
    // A room of several times `k` is seldom sorted.
    let streaming = (8 * k / ITEMS).next_power_of_two().max(spare).max(32);
    let team = if whole <= 2 * streaming { whole } else { streaming };
    args.team = team.min(MAX_THREADS) as u32;
    SortLines::launch(stream, args)
}

#[derive(KernelArgs)]
struct LinesArgs<'a, T: Element> {
    order: KeyOrder,
    lines: usize,
    k: u32,
    team: u32,
    /// For each line, its first `k` groups and their best encoded keys.
    groups: Option<Slice<'a, i64>>,
    bests: Option<Slice<'a, T>>,
    x: View<'a, T>,
    y: Option<ViewMut<'a, T>>,
    indices: Option<ViewMut<'a, i64>>,
}

impl<T: Element> LinesArgs<'_, T> {
    fn block(&self, device: &DeviceInfo) -> Dim3 {
        Dim3::xy(self.team, if self.team > device.wave_size { 1 } else { 128 / self.team })
    }
}

#[kernel(
    source = "device/ops/select/lines.hpp",
    constants = [ITEMS, GROUP_BYTES],
    T = [u8, u16, u32, u64],
    max_threads = 512
)]
struct SortLines<T>;

// SAFETY: only `enqueue` makes the arguments. The team's room holds its line, or twice `k`. It holds
// only indices into the line, of which at least `k` are below the bound that the groups give.
unsafe impl<T: Element> TiledKernel for SortLines<T> {
    type Args<'a> = LinesArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        args.block(device)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y).grid_covering(args.lines)
    }

    fn dynamic_shared_bytes(_args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> usize {
        let entry_bytes = size_of::<T>().max(4) + size_of::<u32>();
        (block.x * block.y) as usize * (ITEMS + 1) * entry_bytes
    }
}

#[kernel(
    source = "device/ops/select/lines.hpp",
    constants = [ITEMS, GROUP_BYTES],
    T = [u8, u16, u32, u64],
    max_threads = 128, min_blocks = 1
)]
struct TopFew<T>;

// SAFETY: only `enqueue` makes the arguments, with a `k` that a line has, and a team of up to a wave.
unsafe impl<T: Element> TiledKernel for TopFew<T> {
    type Args<'a> = LinesArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        args.block(device)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y).grid_covering(args.lines)
    }
}

#[derive(KernelArgs)]
struct GroupBestsArgs<'a, T: Element> {
    order: KeyOrder,
    /// Of each line.
    groups: usize,
    bests: SliceMut<'a, T>,
    x: View<'a, T>,
}

#[kernel(
    source = "device/ops/select/group_bests.hpp",
    constants = [GROUP_BYTES, GROUP_THREADS],
    T = [u8, u16, u32, u64],
    max_threads = 256
)]
struct GroupBests<T>;

// SAFETY: only `enqueue` makes the arguments, with a best for each group. Lines clip at their ends.
unsafe impl<T: Element> TiledKernel for GroupBests<T> {
    type Args<'a> = GroupBestsArgs<'a, T>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, device: &DeviceInfo) -> Dim3 {
        Dim3::xy(if device.is_plain_cpu() { 1 } else { GROUP_THREADS as u32 }, 32)
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Dim3::x(block.y).grid_covering(args.bests.len())
    }
}
