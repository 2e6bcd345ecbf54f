//! Strategies for lengths, shapes and offsets.

use std::ops::RangeInclusive;

use fastrand::Rng;
use proptest::strategy::Strategy;

use super::shrink::Drawn;
use crate::layout::MAX_RANK;

/// Lengths in a range, most of them on or beside a power of two or a multiple of a warp, where
/// packs, warps, blocks and tiles end. They shrink to the smallest that fails.
#[track_caller]
pub fn lengths(range: RangeInclusive<usize>) -> impl Strategy<Value = usize> + Clone {
    assert!(!range.is_empty(), "there is no length in {range:?}");
    let (min, max) = range.into_inner();
    Drawn::new(move |rng| draw_length(rng, min, max), move |&len| shorter(min, len))
}

/// Shapes with a rank in `ranks` and at most `max_elements` elements, now and then none. Any axis
/// may be the long one, and each is drawn as [`lengths`] are. They shrink in rank and length.
#[track_caller]
pub fn shapes(
    ranks: RangeInclusive<usize>,
    max_elements: usize,
) -> impl Strategy<Value = Vec<usize>> + Clone {
    shapes_from(0, ranks, max_elements)
}

/// [`shapes`] with no empty axis.
#[track_caller]
pub fn non_empty_shapes(
    ranks: RangeInclusive<usize>,
    max_elements: usize,
) -> impl Strategy<Value = Vec<usize>> + Clone {
    shapes_from(1, ranks, max_elements)
}

/// Offsets in elements, for [`Placement::offset`](super::Placement::offset): half are 0, and the
/// rest reach every misalignment of a 16-byte access. An operand draws its own unless it is given one.
pub fn offsets() -> impl Strategy<Value = usize> + Clone {
    Drawn::new(draw_offset, |&offset| (0..offset).collect())
}

pub(super) fn draw_offset(rng: &mut Rng) -> usize {
    if rng.bool() { 0 } else { rng.usize(1..=33) }
}

#[track_caller]
fn shapes_from(min: usize, ranks: RangeInclusive<usize>, max_elements: usize) -> Drawn<Vec<usize>> {
    assert!(
        !ranks.is_empty() && *ranks.end() <= MAX_RANK && max_elements > 0,
        "shapes need ranks within 0..={MAX_RANK} and room for an element, not {ranks:?} and \
         {max_elements}"
    );
    let min_rank = *ranks.start();
    let draw = move |rng: &mut Rng| {
        let mut shape = vec![1; rng.usize(ranks.clone())];
        let mut room = max_elements;
        for (axis, later) in (0..shape.len()).rev().enumerate() {
            // Most axes leave room for the later ones to have two elements or more.
            let longest = if rng.u8(..4) == 0 { room } else { (room >> later).max(room.min(3)) };
            let even_share = (room as f64).powf(1.0 / (later + 1) as f64) as usize;
            let shortest = if rng.u8(..8) == 0 { 1 } else { longest.min(2) };
            let longest = if rng.bool() { longest } else { longest.min(2 * even_share) };
            shape[axis] = draw_length(rng, shortest, longest);
            room /= shape[axis];
        }
        rng.shuffle(&mut shape);
        if min == 0 && rng.u8(..16) == 0 && !shape.is_empty() {
            shape[0] = 0;
            rng.shuffle(&mut shape);
        }
        shape
    };
    Drawn::new(draw, move |shape| {
        let replaced = |axis, by: &[usize]| [&shape[..axis], by, &shape[axis + 1..]].concat();
        let axes = 0..shape.len();
        let fewer = axes.clone().filter(|_| shape.len() > min_rank).map(|axis| replaced(axis, &[]));
        let smaller = axes.flat_map(|axis| {
            shorter(min, shape[axis]).into_iter().map(move |len| replaced(axis, &[len]))
        });
        fewer.chain(smaller).collect()
    })
}

/// Each power of two with its neighbours, ascending.
fn edges(min: usize, max: usize) -> Vec<usize> {
    let around = (0..usize::BITS).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    let mut edges: Vec<_> = around.chain([min]).filter(|len| (min..=max).contains(len)).collect();
    edges.sort_unstable();
    edges.dedup();
    edges
}

fn draw_length(rng: &mut Rng, min: usize, max: usize) -> usize {
    let anywhere = rng.usize(min..=max);
    match rng.u8(..16) {
        0 => min,
        1 => max,
        2..9 => rng.choice(edges(min, max)).unwrap_or(min),
        9..13 => {
            let tile = 32 << rng.u32(..4);
            let beside = ((anywhere / tile).max(1) * tile - 1).saturating_add(rng.usize(..3));
            if (min..=max).contains(&beside) { beside } else { anywhere }
        }
        _ => anywhere,
    }
}

/// The edges below `len`, then ever smaller steps back from it.
fn shorter(min: usize, len: usize) -> Vec<usize> {
    let mut shorter = edges(min, len);
    shorter.retain(|&edge| edge < len);
    let gap = shorter.last().map_or(0, |edge| len - edge);
    let steps = (1..usize::BITS).map(|halvings| gap >> halvings).take_while(|&step| step > 0);
    shorter.extend(steps.map(|step| len - step));
    shorter
}
