//! Users' functors in the built-in skeletons. All values are whole, so sums are exact.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;
use tiles_tests::functors::*;

/// The last tile of `a` has one row, which starts aligned though the stride is odd; `b` may have one too.
#[test]
fn floats_are_multiplied_into_halves_with_a_single_row_in_a_tile() {
    for [m, n, k] in [[129, 70, 8], [8, 1, 64]] {
        Property::new().variants_due(|it, _| it.name() == "portable").example(|case| {
            let rows = packed([m, k]).strides([k as isize + 1, 1]).offset(0);
            let a = case.input::<f32>("a", rows, Values::integers(-3..=3));
            let b = case.input::<f32>("b", packed([k, n]).offset(0), Values::integers(-3..=3));
            let c = case.output::<f16>("c", packed([m, n]), |at| {
                f16::from_f32((0..k).map(|i| a[[at[0], i]] * b[[i, at[1]]]).sum())
            });
            case.launch::<FusedGemm<Narrowed>>(|on| {
                FusedGemmArgs::new((), on.view(&a), on.view(&b), on.view_mut(&c))
            })
        });
    }
}

#[test]
fn a_reduction_of_columns_sees_only_elements_that_exist() {
    Property::new().variants_due(|it, _| it.name() == "columns").example(|case| {
        let x = case.input::<f32>("x", packed([100, 3]), Values::integers(1..=9));
        let y = case
            .output::<f32>("y", packed([3]), |at| (0..100).map(|row| x[[row, at[0]]]).sum::<f32>());
        case.launch::<Fold<PositiveSum>>(|on| {
            FoldArgs::new((), on.view(&x), on.view_mut(&y)).axis(0)
        })
    });
}
