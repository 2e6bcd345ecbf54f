//! Padded copies of the tiled inputs that a pipeline cannot read where they lie.

use crate::backend::ArgName;
use crate::ops::padding::{padded_copy, zero_padded_copy};
use crate::prelude::*;
use crate::runtime::{Region, StandIn};

type Then<'f> = &'f dyn Fn(Option<&StandIn<'_>>) -> Result<()>;

/// Queues the copies, and keeps them while `launch` runs.
pub fn with_stand_ins(
    stream: &Stream,
    args: &impl OpArgs,
    by_tma: bool,
    launch: Then<'_>,
) -> Result<()> {
    let mut unfit = Vec::new();
    args.visit(ArgName::named("args"), &mut |_, region| {
        unfit.extend(
            Some(region).filter(|it| it.is_tiled && !it.writable && !it.is_readable(by_tma)),
        );
        Ok(())
    })?;
    copy_each(stream, &unfit, by_tma, None, launch)
}

fn copy_each(
    stream: &Stream,
    unfit: &[Region<'_>],
    by_tma: bool,
    others: Option<&StandIn<'_>>,
    launch: Then<'_>,
) -> Result<()> {
    let [original, rest @ ..] = unfit else { return launch(others) };
    let go_on = |copy: Region<'_>| {
        copy_each(
            stream,
            rest,
            by_tma,
            Some(&StandIn { original: *original, copy, others }),
            launch,
        )
    };
    // A copy only moves bits, so one type stands for all of its size.
    match original.element_size {
        1 => with_copy::<u8>(stream, original.view(), by_tma, go_on),
        2 => with_copy::<f16>(stream, original.view(), by_tma, go_on),
        4 => with_copy::<u32>(stream, original.view(), by_tma, go_on),
        8 => with_copy::<i64>(stream, original.view(), by_tma, go_on),
        bytes => {
            let problem = format!("has elements of {bytes} bytes; they must have 1, 2, 4 or 8");
            Err(Error::invalid_argument("a tiled input", problem))
        }
    }
}

fn with_copy<U: Element>(
    stream: &Stream,
    view: View<'_, U>,
    by_tma: bool,
    go_on: impl FnOnce(Region<'_>) -> Result<()>,
) -> Result<()> {
    if view.is_empty() {
        // No tensor map is empty. Every tile of this one is zeros too.
        return go_on(stream.zeros::<U>(1)?.view([1, 1])?.region());
    }
    let copy = if by_tma { padded_copy::<U, U> } else { zero_padded_copy };
    go_on(copy(stream, view, &mut None)?.region())
}
