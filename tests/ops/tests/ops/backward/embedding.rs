//! `EmbeddingBackward`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

for_types!(sanitized_each_row_gets_the_sum_of_its_uses: f32 bf16);
fn sanitized_each_row_gets_the_sum_of_its_uses<T: Float>() {
    let cases = ([lengths(0..=150), lengths(1..=9), lengths(0..=20)], proptest::bool::ANY);
    briefly().check(cases, |case, ([uses, rows, width], accumulates)| {
        let dy = case.input::<T>("dy", strided([uses, width]), Values::within(-1.0..=1.0));
        let indices =
            case.input::<i32>("indices", packed([uses]), Values::integers(0..=rows as i32 - 1));
        let old = case.array::<T::Wide>([rows, width], Values::within(-1.0..=1.0));
        let table = case.in_place("d_table", strided([rows, width]), &old, |at| {
            let own =
                (0..uses).filter(|&i| indices[[i]] == at[0] as i32).map(|i| dy.at([i, at[1]]));
            own.chain(accumulates.then(|| old.at(at))).sum::<Real>()
        });
        case.launch::<EmbeddingBackward<T, i32>>(|on| {
            let args =
                EmbeddingBackwardArgs::new(on.view(&dy), on.slice(&indices), on.view_mut(&table));
            if accumulates { args.accumulate() } else { args }
        })
    });
}

#[test]
fn a_bad_index_is_refused_with_nothing_changed() -> Result<()> {
    let (dy, mut table) = ([1.0f32; 2], [7.0; 3]);
    let args = EmbeddingBackwardArgs::new(dy.view([2, 1])?, &[0, 3], table.view_mut([3, 1])?);
    assert_says(EmbeddingBackward::run(args), &["`indices[1]` is 3"]);
    assert_eq!(table, [7.0; 3]);
    Ok(())
}
