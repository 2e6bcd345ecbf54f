//! The padded copies of two 16-bit inputs in one launch. A second would wait for the first to end.

use super::{Padded, distinct};
use crate::divisor;
use crate::ops::axes::{Axes, PACK_BYTES};
use crate::prelude::*;

/// The packs of a thread, and the most threads that share a piece of a row.
const PACKS: usize = 2;
const MAX_TEAM: usize = 32;

/// Whether its rows are contiguous, and are worth a thread each.
pub fn takes(view: &View<'_, f16>, device: &Device) -> bool {
    let last = view.rank() - 1;
    view.strides()[last] == 1
        && (view.shape()[last] >= 64 || view.len() < 1 << 20)
        && (1..1 << 32).contains(&view.len())
        && CopyPair::is_available(device)
}

/// As [`padded_copy`](super::padded_copy), of two views that it [`takes`].
pub fn padded_copies<'a>(
    stream: &Stream,
    views: [View<'_, f16>; 2],
    room: &'a mut Option<[Buffer<f16>; 2]>,
) -> Result<[View<'a, f16>; 2]> {
    let sources = [distinct(views[0])?, distinct(views[1])?];
    let shapes = sources.map(|it| Padded::of::<f16>(it.shape()));
    let cols = views.map(|it| it.shape()[it.rank() - 1]);
    let [a, b] = room.insert([stream.scratch(shapes[0].len())?, stream.scratch(shapes[1].len())?]);
    let targets = (shapes[0].target(a, cols[0])?, shapes[1].target(b, cols[1])?);
    enqueue(stream, [(sources[0], targets.0), (sources[1], targets.1)])?;
    let stand_in = |side: usize, copy| shapes[side].stand_in(copy, views[side].shape(), cols[side]);
    Ok([stand_in(0, a)?, stand_in(1, b)?])
}

fn enqueue<'a>(stream: &Stream, pairs: [(View<'a, f16>, ViewMut<'a, f16>); 2]) -> Result<()> {
    let [first, second] = pairs.map(|(from, to)| {
        let axes = Axes::new(to.shape(), [from.strides(), to.strides()]);
        let (line, rows) = axes.split_off_last();
        let threads = line.len.div_ceil(PACKS * PACK_BYTES / size_of::<f16>());
        let team = threads.next_power_of_two().min(MAX_TEAM);
        let (rows, pieces) = (rows.merged(), threads.div_ceil(team));
        let (tasks, axes) = ((rows.count() * pieces) as u32, rows.after(line));
        let (from, to) = (axes.view(0, from)?, axes.view_mut(1, to)?);
        Ok::<_, Error>(RowCopy {
            tasks,
            pieces: divisor(pieces),
            team_bits: team.ilog2(),
            from,
            to,
        })
    });
    CopyPair::launch(stream, CopyPairArgs { copies: [first?, second?] })
}

#[derive(KernelArgs)]
struct RowCopy<'a> {
    /// The pieces of all rows, and as a divisor those of one.
    tasks: u32,
    pieces: [u32; 3],
    team_bits: u32,
    from: View<'a, f16>,
    to: ViewMut<'a, f16>,
}

#[derive(KernelArgs)]
struct CopyPairArgs<'a> {
    copies: [RowCopy<'a>; 2],
}

#[kernel(
    source = "device/ops/basic/copy_pair.hpp",
    constants = [PACKS],
    archs = ["sm_90a"],
    max_threads = 128
)]
struct CopyPair;

// SAFETY: only `enqueue` makes the arguments, with views of one shape and the tasks that cover it. Lines
// clip at their ends.
unsafe impl TiledKernel for CopyPair {
    type Args<'a> = CopyPairArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn grid_size(args: &Self::Args<'_>, block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        let [a, b] = args.copies.each_ref().map(|it| it.tasks.div_ceil(block.x >> it.team_bits));
        Ok(Dim3::xy(a.max(b), 2))
    }
}
