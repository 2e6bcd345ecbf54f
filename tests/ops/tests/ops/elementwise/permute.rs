//! `Transpose` and `Permute`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn transpose<T: Element>(case: &mut Case<'_>, x: Placement, y: Placement) -> Outcome {
    let x = case.input::<T>("x", x, Values::any());
    let y = case.output::<T>("y", y, |at| Expected::bits(x[[at[0], at[2], at[1]]]));
    case.launch::<Transpose<T>>(|on| TransposeArgs::new(on.view(&x), on.view_mut(&y)))
}

for_types!(a_transpose_keeps_every_bit: f32 f64 f16 bf16 i8 u16 i32 u64);
fn a_transpose_keeps_every_bit<T: Element>() {
    let cases = (1..=2usize, lengths(0..=130), lengths(0..=130));
    with_any_variants().cases(8).check(cases, |case, (batch, rows, cols)| {
        transpose::<T>(case, packed([batch, rows, cols]), packed([batch, cols, rows]))
    });
}

for_types!(sanitized_whole_and_partial_tiles: u8 bf16 f32 i64);
fn sanitized_whole_and_partial_tiles<T: Element>() {
    Property::new().cases(1).check(Just(()), |case, ()| {
        transpose::<T>(case, packed([2, 80, 144]).offset(0), packed([2, 144, 80]).offset(0))
    });
}

for_types!(sanitized_short_and_odd_sides_at_any_address: u8 bf16 f32 i64);
fn sanitized_short_and_odd_sides_at_any_address<T: Element>() {
    let long = 9000 / size_of::<T>();
    let cases = [[3, long + 1], [long, 5], [24, 200], [131, 67], [259, 19]];
    in_turn(with_any_variants(), &cases, |case, &[rows, cols]| {
        let place = |shape, offset| packed(shape).offset(offset % 16);
        transpose::<T>(case, place([2, rows, cols], rows), place([2, cols, rows], cols))
    });
}

#[test]
fn any_order_of_any_strides() {
    let with_order =
        |shape: Vec<usize>| (Just(Vec::from_iter(0..shape.len())).prop_shuffle(), Just(shape));
    with_any_variants().check(tile_shapes().prop_flat_map(with_order), |case, (order, shape)| {
        permute::<f16>(case, &shape, &order, |shape| strided(shape))
    });
}

fn permute<T: Element>(
    case: &mut Case<'_>,
    shape: &[usize],
    order: &[usize],
    place: impl Fn(&[usize]) -> Placement,
) -> Outcome {
    let x = case.input::<T>("x", place(shape), Values::any());
    let reordered = Vec::from_iter(order.iter().map(|&axis| shape[axis]));
    let y = case.output::<T>("y", place(&reordered), |at| {
        let mut from = at.to_vec();
        order.iter().zip(at).for_each(|(&axis, &index)| from[axis] = index);
        Expected::bits(x[from])
    });
    case.launch::<Permute<T>>(|on| PermuteArgs::new(on.view(&x), order, on.view_mut(&y)))
}

// Boxes that pass one edge or two, several for a block, and elements that move as one word.
for_types!(sanitized_short_axes_in_any_order: u8 bf16 f32 i64);
fn sanitized_short_axes_in_any_order<T: Element>() {
    let cases: [(&[usize], &[usize], usize); 5] = [
        (&[301, 4, 2, 8], &[2, 1, 0, 3], 0),
        (&[70, 5, 3, 6], &[1, 0, 2, 3], 2),
        (&[3, 37, 5, 71], &[1, 3, 0, 2], 1),
        (&[2, 13, 3, 250], &[3, 1, 0, 2], 0),
        (&[2, 3, 2, 3, 2, 3, 5, 7], &[7, 5, 3, 1, 6, 4, 2, 0], 3),
    ];
    in_turn(with_any_variants(), &cases, |case, &(shape, order, offset)| {
        permute::<T>(case, shape, order, |shape| packed(shape).offset(offset))
    });
}

#[test]
fn refusals() -> Result<()> {
    let (x, mut y) = ([0; 6], [0; 6]);
    let same_shape = Transpose::run(TransposeArgs::new(x.view([2, 3])?, y.view_mut([2, 3])?));
    assert_says(same_shape, &["`y` is [2, 3], but `x` is [2, 3], so it must be [3, 2]"]);
    assert_says(Transpose::run(TransposeArgs::new(&x, &mut y)), &["at least 2 axes"]);
    assert_says(
        Permute::run(PermuteArgs::new(x.view([2, 3])?, [1, 1], &mut y)),
        &["Permute<i32>: `order`"],
    );
    assert_says(Permute::run(PermuteArgs::new(&x, [0; 9], &mut y)), &["`order` has 9 axes"]);
    Ok(())
}
