//! `GroupedGemm`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;
use crate::quant::scaled::{
    BLOCKS, Drawn, Factor, LINES, Product, draws, each_kind, on_both_pipelines, product,
};

fn any_groups<T: Factor, O: Product>(cases: u32) {
    let size = proptest::prop_oneof![0..=3, 0..=90, Just(-5), Just(i32::MAX)];
    let all = (draws::<T, O>(), proptest::collection::vec(size, 1..=4));
    on_both_pipelines().cases(cases).check(all, |case, (drawn, groups)| {
        product::<T, O>(case, &Drawn { groups: Some(groups), ..drawn }, None)
    });
}

#[test]
fn groups_of_any_sizes_match_their_reference() {
    any_groups::<bf16, bf16>(6);
    any_groups::<f16, f16>(2);
    any_groups::<e4m3, bf16>(4);
}

fn grouped(sizes: [usize; 3], groups: &[i32], grains: [Option<Grain>; 2]) -> Drawn {
    Drawn { groups: Some(groups.to_vec()), ..Drawn::aligned(sizes, grains) }
}

#[test]
fn sanitized_every_row_is_written_whatever_the_sizes_are() {
    let many = Vec::from_iter((0..300).map(|group| i32::from(group % 140 == 9)));
    let cases = [
        grouped([8, 24, 40], &[0, 3, 0, 5], LINES),
        Drawn { has_epilogue: true, ..grouped([70, 9, 40], &[0; 4], LINES) },
        grouped([20, 8, 16], &[i32::MIN, 7, i32::MAX, i32::MAX], [None; 2]),
        grouped([4, 8, 8], &many, [None; 2]),
    ];
    in_turn(on_both_pipelines(), &cases, |case, it| product::<bf16, bf16>(case, it, None));
}

#[test]
fn sanitized_every_tile_stops_at_its_groups_end() {
    let sizes = [250, 200, 130];
    let drawn = Drawn { has_epilogue: true, ..grouped(sizes, &[133, 100], LINES) };
    with_any_variants().example(|case| product::<bf16, bf16>(case, &drawn, Some(&mut each_kind())));
    let drawn = grouped([90, 140, 130], &[17, 70], BLOCKS);
    with_any_variants().example(|case| product::<e4m3, bf16>(case, &drawn, Some(&mut each_kind())));
}

#[test]
fn a_matrix_is_needed_for_each_group() -> Result<()> {
    let (x, mut y) = ([bf16::ONE; 2], [bf16::ZERO; 2]);
    let args =
        GroupedGemmArgs::new(x.view([2, 1])?, x.view([2, 1, 1])?, &[1, 1, 0], y.view_mut([2, 1])?);
    assert_says(GroupedGemm::run(args), &["`b` is [2, 1, 1]", "`sizes` has 3"]);
    Ok(())
}

#[test]
fn a_group_starts_at_any_row_of_a_transposed_a() {
    on_both_pipelines().example(|case| {
        let a = case.input::<bf16>(
            "a",
            packed([8, 16]).strides([1, 8]).offset(0),
            Values::integers(-3..=3),
        );
        let b = case.input::<bf16>("b", packed([2, 16, 8]), Values::integers(-3..=3));
        let sizes = case.input::<i32>("sizes", packed([2]), Values::given([3, 5]));
        let c = case.output::<bf16>("c", packed([8, 8]), |at| {
            (0..16).map(|i| a[[at[0], i]] * b[[usize::from(at[0] >= 3), i, at[1]]]).sum::<bf16>()
        });
        case.launch::<GroupedGemm<_>>(|on| {
            GroupedGemmArgs::new(on.view(&a), on.view(&b), on.slice(&sizes), on.view_mut(&c))
        })
    });
}
