//! Padded copies of the tiled inputs that a pipeline cannot read where they lie.

use crate::backend::ArgName;
use crate::ops::padding::{padded_copy, pair, zero_padded_copy};
use crate::prelude::*;
use crate::runtime::{Region, StandIn, TileLaunch};

type Then<'f> = &'f dyn Fn(Option<&StandIn<'_>>) -> Result<()>;

/// Queues the copies, and keeps them while `launch` runs.
pub fn with_stand_ins(
    stream: &Stream,
    args: &dyn OpArgs,
    tiles: &TileLaunch<'_>,
    launch: Then<'_>,
) -> Result<()> {
    let mut unfit = Vec::new();
    args.visit(ArgName::named("args"), &mut |_, region| {
        unfit.extend(
            Some(region).filter(|it| it.role.is_some() && !it.writable && !tiles.takes(it)),
        );
        Ok(())
    })?;
    if let [a, b, rest @ ..] = &unfit[..]
        && tiles.box_bytes > 0
        && [a, b].iter().all(|it| it.element_size == size_of::<f16>())
    {
        let views = [a, b].map(|it| turned(it.view(), tiles.swaps(it)));
        if views.iter().all(|view| pair::takes(view, stream.device())) {
            let mut room = None;
            let [copy_a, copy_b] = pair::padded_copies(stream, views, &mut room)?;
            let (copy_a, copy_b) = (turned(copy_a, tiles.swaps(a)), turned(copy_b, tiles.swaps(b)));
            let first = StandIn { original: *a, copy: copy_a.region(), others: None };
            let second = StandIn { original: *b, copy: copy_b.region(), others: Some(&first) };
            return copy_each(stream, rest, tiles, Some(&second), launch);
        }
    }
    copy_each(stream, &unfit, tiles, None, launch)
}

fn turned<T: Element>(view: View<'_, T>, swaps: bool) -> View<'_, T> {
    if swaps { view.t() } else { view }
}

fn copy_each(
    stream: &Stream,
    unfit: &[Region<'_>],
    tiles: &TileLaunch<'_>,
    others: Option<&StandIn<'_>>,
    launch: Then<'_>,
) -> Result<()> {
    let [original, rest @ ..] = unfit else { return launch(others) };
    let go_on = |copy: Region<'_>| {
        copy_each(stream, rest, tiles, Some(&StandIn { original: *original, copy, others }), launch)
    };
    // A copy only moves bits, so one type stands for all of its size.
    match original.element_size {
        1 => with_copy::<u8>(stream, original, tiles, go_on),
        2 => with_copy::<f16>(stream, original, tiles, go_on),
        4 => with_copy::<u32>(stream, original, tiles, go_on),
        8 => with_copy::<i64>(stream, original, tiles, go_on),
        bytes => {
            let problem = format!("has elements of {bytes} bytes; they must have 1, 2, 4 or 8");
            Err(Error::invalid_argument("a tiled input", problem))
        }
    }
}

fn with_copy<U: Element>(
    stream: &Stream,
    original: &Region<'_>,
    tiles: &TileLaunch<'_>,
    go_on: impl FnOnce(Region<'_>) -> Result<()>,
) -> Result<()> {
    if original.is_empty() {
        // No tensor map is empty. Every tile of this one is zeros too.
        return go_on(stream.zeros::<U>(1)?.view([1, 1])?.region());
    }
    let copy = if tiles.box_bytes > 0 { padded_copy::<U, U> } else { zero_padded_copy };
    let swaps = tiles.swaps(original);
    go_on(turned(copy(stream, turned(original.view(), swaps), &mut None)?, swaps).region())
}
