//! Copies of strided views: on the device, into them and out of them.

use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn copy<T: Element>(case: &mut Case<'_>, to: Placement, from: Placement) -> Outcome {
    let x = case.input::<T>("source", from, Values::any());
    let y = case.output::<T>("destination", to, |at| Expected::bits(x[at]));
    case.submit(|stream, on| stream.copy(on.view_mut(&y), on.view(&x)))
}

for_types!(between_any_views);
fn between_any_views<T: Element>() {
    Property::new().check(shapes(0..=8, 1200), |case, shape| {
        copy::<T>(case, strided(&shape), strided(&shape))
    });
}

for_types!(through_the_host: u8 f64);
fn through_the_host<T: Element>() {
    Property::new().cases(16).check(shapes(0..=4, 600), |case, shape| {
        let x = case.input::<T>("source", strided(&shape), Values::any());
        let [y, z] = ["downloaded", "read"]
            .map(|name| case.output::<T>(name, strided(&shape), |at| Expected::bits(x[at])));
        case.submit(|stream, on| {
            stream.write(on.view_mut(&y), &stream.download(on.view(&x))?)?;
            let mut host = vec![T::zero(); x.as_slice().len()];
            stream.read(&mut host, on.view(&x))?;
            stream.write(on.view_mut(&z), &host)
        })
    });
}

/// The word is the largest that divides the row, both pitches and both addresses. Each of them
/// brings it down to each size in turn.
#[test]
fn sanitized_every_word_size() {
    for word in [1, 2, 4, 8, 16] {
        for odd_one in 0..5 {
            let [row, to_pitch, from_pitch, to_offset, from_offset] =
                [(0, 32), (1, 64), (2, 96), (3, 0), (4, 0)]
                    .map(|(place, round)| if place == odd_one { round + word } else { round });
            let place = |pitch, offset| rows([9, row]).strides([pitch as isize, 1]).offset(offset);
            let (to, from) = (place(to_pitch, to_offset), place(from_pitch, from_offset));
            Property::new().example(|case| copy::<u8>(case, to.clone(), from.clone()));
        }
    }
}

#[test]
fn a_long_leading_axis_is_not_held_to_the_limit_of_grid_y() {
    let place = |strides| packed([65_537, 2]).strides(strides);
    Property::new().example(|case| copy::<u8>(case, place([3, 1]), place([2, 1])));
}

#[test]
fn shapes_must_match() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (x, mut y) = (stream.upload(&[1; 6])?, stream.zeros::<i32>(6)?);
    assert_says(stream.copy(y.view_mut([2, 3])?, x.view([3, 2])?), &["3 × 2", "2 × 3"]);
    assert_eq!(stream.download(&y)?, [0; 6]);
    Ok(())
}
