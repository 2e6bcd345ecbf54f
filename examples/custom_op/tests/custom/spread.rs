use custom_op::spread::Spread;
use tilekit::ops::{Fold, FoldArgs};
use tilekit::testing::*;

#[test]
fn the_spread_matches_its_reference() {
    Property::new().variants_due(|variant, _| variant.name() != "columns").cases(12).check(
        (lengths(1..=3000), lengths(1..=9)),
        |case, (rows, cols)| {
            let x = case.input::<f32>("x", strided([rows, cols]), Values::within(-9.0..=9.0));
            let spreads = x.reduce_lanes(0, |lane| {
                lane.iter().copied().fold(f32::MIN, f32::max)
                    - lane.iter().copied().fold(f32::MAX, f32::min)
            });
            let y = case.output::<f32>("y", strided([cols]), |at| spreads[at]);
            case.launch::<Fold<Spread>>(|on| {
                FoldArgs::new((), on.view(&x), on.view_mut(&y)).axis(0)
            })
        },
    );
}
