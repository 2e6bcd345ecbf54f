//! `SoftmaxBackward`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::harness::*;
use crate::norm::cases::{RowCase, on_every_variant, row_cases};

fn gradient(y: &[Real], dy: &[Real], is_log: bool) -> Vec<Real> {
    let pairs = || y.iter().copied().zip(dy.iter().copied());
    let total: Real = pairs().map(|(y, dy)| if is_log { dy } else { y * dy }).sum();
    pairs().map(|(y, dy)| if is_log { dy - y.exp() * total } else { y * (dy - total) }).collect()
}

#[test]
fn the_reference_is_the_gradient() {
    let [x, dy] = [1.0, 20.0].map(|seed| scattered(6, seed));
    for is_log in [false, true] {
        let forward = |x: &[f64]| {
            let shares = x.iter().map(|own| own.exp() / x.iter().map(|x| x.exp()).sum::<f64>());
            Vec::from_iter(shares.map(|share| if is_log { share.ln() } else { share }))
        };
        let dx = gradient(&reals(&forward(&x)), &reals(&dy), is_log);
        assert_is_gradient(&dx, &x, |x| dot(&forward(x), &dy));
    }
}

/// The options are the logarithm, and working in place.
fn softmax<T: Float>(case: &mut Case<'_>, drawn: RowCase) -> Outcome {
    let is_log = drawn.has(0);
    let y = case.input::<T>(
        "y",
        drawn.placement(),
        Values::within(if is_log { -9.0..=0.0 } else { 0.0..=1.0 }),
    );
    let dy = case.input::<T>("dy", drawn.placement(), Values::within(-1.0..=1.0));
    let results =
        Array::from_fn(&drawn.shape, |at| (y.at(at), dy.at(at))).map_lanes(drawn.axis, |row| {
            let (y, dy): (Vec<_>, Vec<_>) = row.iter().copied().unzip();
            gradient(&y, &dy, is_log)
        });
    let dx = match drawn.has(1) {
        true => case.in_place::<T>("dx", drawn.placement(), &dy, |at| results[at]),
        false => case.output::<T>("dx", drawn.placement(), |at| results[at]),
    };
    case.launch::<SoftmaxBackward<T>>(|on| {
        let args = match drawn.has(1) {
            true => SoftmaxBackwardArgs::in_place(on.view(&y), on.view_mut(&dx)),
            false => SoftmaxBackwardArgs::new(on.view(&y), on.view(&dy), on.view_mut(&dx)),
        };
        if is_log { args.log() } else { args }.axis(drawn.axis)
    })
}

for_types!(it_matches_its_reference: f32 f64 f16 bf16);
fn it_matches_its_reference<T: Float>() {
    with_any_variants().cases(8).check(row_cases::<T>(), softmax::<T>);
}

#[test]
fn sanitized_every_variant_matches_it() {
    on_every_variant::<bf16>(softmax::<bf16>);
}
