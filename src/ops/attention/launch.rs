//! The launches of each route.

use super::args::{AttentionArgs, Inputs};
use super::family::{Family, RowKernel};
use super::outline::Outline;
use super::plan::{Piece, Planned, Tables};
use super::problem::{AttentionPartials, AttentionRowArgs, AttentionTileArgs};
use super::route::Route;
use super::staged::Staged;
use super::tiles::Instance;
use super::tiling::Tiling;
use super::widths::capacity;
use super::{decode, host};
use crate::divisor;
use crate::ops::padding::in_whole_packs;
use crate::ops::scratch::Scratch;
use crate::prelude::*;

/// One call, with the inputs that its kernels read.
struct Call<'s, 'o, K: Family> {
    stream: &'s Stream,
    family: K,
    options: K::Options<'o>,
    outline: &'s Outline,
    args: AttentionArgs<'s, K::Element>,
}

/// How the rows and the keys are dealt out, but for the kernel of tiles.
#[derive(Clone, Copy)]
struct Deal<'s> {
    stack_and_fan: [usize; 2],
    tile_rows: usize,
    splits: usize,
    warps: usize,
    /// Of the tuned kernel for decoding, if they are not the entries.
    units: Option<usize>,
    pieces: Option<Slice<'s, Piece>>,
}

pub fn enqueue<K: Family>(
    stream: &Stream,
    (family, options): (K, K::Options<'_>),
    args: AttentionArgs<'_, K::Element>,
    outline: &Outline,
    route: Route,
) -> Result<()> {
    let (mut rooms, mut code_rooms) = Default::default();
    let inputs = in_packs(stream, args.inputs, route, &mut rooms, &mut code_rooms)?;
    let tables = match route {
        Route::Planned(plan) => Some(Tables::new(stream, &inputs, outline, plan)?),
        Route::Host if outline.is_ragged => {
            let plan = Planned { tiles: None, staged: Some(host::shape(outline)), rounds: 1 };
            Some(Tables::new(stream, &inputs, outline, plan)?)
        }
        _ => None,
    };
    let args = AttentionArgs { inputs, out: args.out, log_sum_exp: args.log_sum_exp };
    let mut call = Call { stream, family, options, outline, args };
    let stacked = |splits, warps| Deal {
        stack_and_fan: [outline.stack, 1],
        tile_rows: outline.rows,
        splits,
        warps,
        units: None,
        pieces: None,
    };
    let interleaved = |staged: Staged, splits, pieces| Deal {
        stack_and_fan: [1, staged.fan],
        tile_rows: staged.rows.min(outline.queries * staged.fan),
        splits,
        warps: 0,
        units: None,
        pieces,
    };
    match (route, &tables) {
        (Route::Tiles(Tiling { instance, splits }), _) => {
            let mut partials =
                call.partials(outline.all_heads * splits * outline.rows, splits > 1)?;
            call.tiles(instance, splits, None, &mut partials)?;
            call.rows(None, stacked(splits, 0), &mut partials)
        }
        (Route::Decode(plan @ decode::Plan { units: Some(units), .. }), _) => {
            // An entry's splits have the slots from its number plus that of its first unit.
            let lines = (outline.entries + units) * outline.heads[0] * outline.queries;
            let (mut partials, mut joins) =
                (call.partials(lines, true)?, stream.scratch(outline.entries)?);
            let deal = Deal { units: Some(units), ..stacked(1, plan.warps) };
            call.row_kernel(RowKernel::Decode, deal, Some(&mut joins), &mut partials)?;
            let deal = Deal { pieces: Some(joins.as_slice()), ..stacked(1, 0) };
            call.rows(None, deal, &mut partials)
        }
        (Route::Decode(plan), _) => {
            let mut partials =
                call.partials(outline.all_heads * plan.splits * outline.rows, plan.splits > 1)?;
            call.rows(Some(RowKernel::Decode), stacked(plan.splits, plan.warps), &mut partials)
        }
        (Route::Staged(staged, splits), _) => {
            let deal = interleaved(staged, splits, None);
            let mut partials =
                call.partials(staged.tiles(outline) * splits * deal.tile_rows, splits > 1)?;
            call.rows(Some(RowKernel::Staged), deal, &mut partials)
        }
        (Route::Planned(plan), Some(Tables { tiles, few, slots })) => {
            if let Some((instance, _)) = plan.tiles.filter(|_| !tiles.is_empty()) {
                call.tiles(instance, 1, Some(tiles.as_slice()), &mut call.partials(0, false)?)?;
            }
            let Some(staged) = plan.staged else { return Ok(()) };
            let deal = interleaved(staged, 1, Some(few.as_slice()));
            let lines = slots * (outline.heads[0] / staged.fan) * deal.tile_rows;
            call.rows(Some(RowKernel::Staged), deal, &mut call.partials(lines, true)?)
        }
        (Route::Host, _) => {
            let deal =
                interleaved(host::shape(outline), 1, tables.as_ref().map(|it| it.few.as_slice()));
            call.rows(Some(RowKernel::Host), deal, &mut call.partials(0, false)?)
        }
        (Route::Planned(_), None) => unreachable!("a plan has its tables"),
    }
}

/// With padded copies of the inputs that the route's kernels read in packs, and that lack them.
fn in_packs<'a, T: Float>(
    stream: &Stream,
    mut inputs: Inputs<'a, T>,
    route: Route,
    [room_q, rooms @ ..]: &'a mut [Option<Buffer<T>>; 3],
    code_rooms: &'a mut [Option<Buffer<u8>>; 2],
) -> Result<Inputs<'a, T>> {
    fn packed<'a, T: Element>(
        stream: &Stream,
        view: View<'a, T>,
        room: &'a mut Option<Buffer<T>>,
    ) -> Result<View<'a, T>> {
        if view.is_empty() { Ok(view) } else { in_whole_packs(stream, view, room) }
    }
    // The pipelines see to their tiled operands.
    let decodes = !matches!(route, Route::Tiles(_));
    if decodes {
        inputs.q = packed(stream, inputs.q, room_q)?;
    }
    if let Some(codes) = &mut inputs.codes {
        for (view, room) in codes.iter_mut().zip(code_rooms) {
            *view = packed(stream, view.reinterpret()?, room)?.reinterpret()?;
        }
        (inputs.k, inputs.v) = (inputs.q, inputs.q);
    } else if decodes || inputs.scatters() {
        for (view, room) in [&mut inputs.k, &mut inputs.v].into_iter().zip(rooms) {
            *view = packed(stream, *view, room)?;
        }
    }
    Ok(inputs)
}

/// So many rows of sums, each with two statistics.
struct Partials {
    scratch: Scratch<f32>,
    lines: usize,
    pitch: usize,
}

impl Partials {
    fn lend<'a>(
        &'a mut self,
        out: &ViewMut<'a, impl Float>,
    ) -> Result<(SliceMut<'a, f32>, SliceMut<'a, f32>)> {
        // SAFETY: the result borrows `self`.
        unsafe { self.scratch.lend(out) }.split_at(self.lines * self.pitch)
    }
}

/// The options, to go into one launch beside scratch memory. As they are an associated type, the
/// compiler cannot shorten their lifetime to that memory's.
fn reborrow<'s, K: Family>(options: &'s mut K::Options<'_>) -> K::Options<'s> {
    // SAFETY: arguments have no drop glue, so a bitwise copy is valid. This module only shows it to
    // a launch, within this borrow.
    unsafe { std::mem::transmute_copy(options) }
}

impl<T: Float> AttentionArgs<'_, T> {
    /// With so many heads below each other in each matrix of `q` and of the outputs.
    fn stacked(&mut self, stack: usize) -> Result<AttentionArgs<'_, T>> {
        let q = self.inputs.q;
        let shape = |cols| [q.shape()[0], q.shape()[1] / stack, q.shape()[2] * stack, cols];
        let width = self.out.shape()[3];
        Ok(AttentionArgs {
            inputs: Inputs { q: q.reshape(shape(q.shape()[3]))?, ..self.inputs },
            out: self.out.reborrow().reshape(shape(width))?,
            log_sum_exp: self
                .log_sum_exp
                .as_mut()
                .map(|it| it.reborrow().reshape(shape(1)))
                .transpose()?,
        })
    }
}

impl<K: Family> Call<'_, '_, K> {
    fn partials(&self, lines: usize, is_split: bool) -> Result<Partials> {
        let share = (capacity(self.outline.width)[1] / 32).max(4);
        let (lines, pitch) =
            (lines * usize::from(is_split), self.outline.widths[1].next_multiple_of(share));
        let scratch = Scratch::new(lines * (pitch + 2), |len| self.stream.scratch(len))?;
        Ok(Partials { scratch, lines, pitch })
    }

    fn tiles(
        &mut self,
        instance: Instance,
        splits: usize,
        pieces: Option<Slice<'_, Piece>>,
        partials: &mut Partials,
    ) -> Result<()> {
        let (outline, pitch) = (self.outline, partials.pitch);
        let options = reborrow::<K>(&mut self.options);
        let (problem, mut serving) =
            self.args.inputs.lower(outline, [outline.stack, 1], options)?;
        serving.pieces = pieces;
        let AttentionArgs { inputs: Inputs { q, k, v, .. }, out, log_sum_exp } =
            self.args.stacked(outline.stack)?;
        let (sums, statistics) = partials.lend(&out)?;
        let each = |cols| [outline.all_heads, splits, outline.rows, cols];
        let partials = match splits {
            1 => None,
            _ => Some(AttentionPartials {
                sums: sums.view_mut(each(pitch))?.into(),
                statistics: statistics.view_mut(each(2))?.into(),
            }),
        };
        let ([q, k, v], out, log_sum_exp) =
            ([q, k, v].map(Tiled::from), out.into(), log_sum_exp.map(Into::into));
        let args = AttentionTileArgs { problem, q, k, v, out, log_sum_exp, partials, serving };
        self.family.launch_tiles(self.stream, instance, args)
    }

    /// Launches that kernel, and then joins any splits.
    fn rows(
        &mut self,
        first: Option<RowKernel>,
        deal: Deal<'_>,
        partials: &mut Partials,
    ) -> Result<()> {
        let mut kernels = first.into_iter().chain((partials.lines > 0).then_some(RowKernel::Merge));
        kernels.try_for_each(|kernel| self.row_kernel(kernel, deal, None, partials))
    }

    fn row_kernel(
        &mut self,
        kernel: RowKernel,
        deal: Deal<'_>,
        joins: Option<&mut Buffer<Piece>>,
        partials: &mut Partials,
    ) -> Result<()> {
        let Deal { stack_and_fan: [stack, fan], tile_rows, splits, warps, units, pieces } = deal;
        let (outline, pitch) = (self.outline, partials.pitch);
        let tiles =
            if pieces.is_some() { 1 } else { (outline.queries * stack * fan).div_ceil(tile_rows) };
        let options = reborrow::<K>(&mut self.options);
        let (problem, mut serving) = self.args.inputs.lower(outline, [stack, fan], options)?;
        (serving.pieces, serving.tiles_each) = (pieces, tiles as u32);
        let AttentionArgs { inputs: Inputs { q, k, v, .. }, out, log_sum_exp } =
            self.args.stacked(stack)?;
        let (sums, statistics) = partials.lend(&out)?;
        let units = units.or(pieces.map(|table| table.len())).unwrap_or(outline.entries * tiles);
        let matrices = units * problem.heads as usize;
        let args = AttentionRowArgs {
            heads: divisor(problem.heads as usize),
            rows: divisor(tile_rows),
            tiles: divisor(tiles),
            matrices: matrices.min(1 << 31) as u32,
            splits: splits as u32,
            width: pitch as u32,
            warps: warps as u32,
            units: units as u32,
            joins: joins.map(Buffer::as_slice_mut),
            statistics,
            sums,
            problem,
            q,
            k,
            v,
            out,
            log_sum_exp,
            serving,
        };
        self.family.launch_rows(self.stream, kernel, args)
    }
}
