use custom_op::largest_change::{LargestChange, LargestChangeArgs};
use tilekit::testing::*;

#[test]
fn sanitized_the_largest_change_matches_its_reference() {
    Property::new().cases(12).check(lengths(0..=5000), |case, len| {
        let before = case.input::<f32>("before", packed([len]), Values::within(-9.0..=9.0));
        let after = case.input::<f32>("after", packed([len]), Values::within(-9.0..=9.0));
        let largest = (0..len).map(|i| (after[[i]] - before[[i]]).abs()).fold(0.0, f32::max);
        let zero = Array::from_fn([1], |_| 0);
        let bits = case.in_place("bits", packed([1]), &zero, |_| largest.to_bits());
        case.launch_at_any_geometry::<LargestChange>(|on| LargestChangeArgs {
            before: on.slice(&before),
            after: on.slice(&after),
            bits: on.slice_mut(&bits),
        })
    });
}
