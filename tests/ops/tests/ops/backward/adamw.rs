//! `AdamW`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::assert_near;
use crate::harness::*;

const RATE: f64 = 0.125;
const BETAS: [f64; 2] = [0.8, 0.95];
/// More than one launch takes.
const MOST: usize = 35;

fn adamw<G: Float, R: Float>(
    case: &mut Case<'_>,
    lens: &[usize],
    done: u64,
    max_norm: Option<f64>,
) -> Outcome {
    let gradients = Vec::from_iter(
        lens.iter()
            .map(|&len| case.input::<G>("gradient", packed([len]), Values::within(-4.0..=4.0))),
    );
    let elements = gradients.iter().flat_map(|it| it.reals().as_slice().to_vec());
    let norm = elements.map(|it| it * it).sum::<Real>().sqrt() * 0.5;
    let factor = max_norm
        .filter(|&most| most < norm.value() + 1e-6)
        .map_or(1.0.into(), |most| Real::from(most) / (norm + 1e-6))
        * 0.5;
    let [of_first, of_second] = BETAS.map(|beta| 1.0 - beta.powi(done as i32 + 1));
    let tensors = Vec::from_iter(gradients.iter().enumerate().map(|(index, gradient)| {
        let (shape, decay) = (gradient.shape(), index as f64 / 64.0);
        let old =
            [-1.0, -1.0, 0.5].map(|least| case.array::<f32>(shape, Values::within(least..=1.0)));
        let new = |at: &[usize]| {
            let gradient = gradient.at(at) * factor;
            let first = old[1].at(at) + (gradient - old[1].at(at)) * (1.0 - BETAS[0]);
            let second = old[2].at(at) * BETAS[1] + gradient * gradient * (1.0 - BETAS[1]);
            let step = first / ((second / of_second).sqrt() + 1e-3) * (RATE / of_first);
            [old[0].at(at) * (1.0 - RATE * decay) - step, first, second]
        };
        let state = [("weights", 0), ("first", 1), ("second", 2)]
            .map(|(name, i)| case.in_place::<f32>(name, packed(shape), &old[i], |at| new(at)[i]));
        (state, case.output::<R>("rounded", packed(shape), |at| new(at)[0]), decay)
    }));
    let step = case.in_place("step", packed([1]), &Array::from_fn([1], |_| done), |_| done + 1);
    let saved = max_norm.map(|most| (most, case.output::<f32>("norm", packed([1]), |_| norm)));
    let rate = case.input("rate", packed([1]), Values::given([RATE as f32]));
    case.launch::<AdamW<G, R, MOST>>(|on| {
        let parameters = std::array::from_fn(|i| {
            let (state, rounded, decay) = tensors.get(i)?;
            let [weights, first, second] = state.each_ref().map(|it| on.slice_mut(it));
            let parameter = Parameter::new(weights, on.slice(&gradients[i]), first, second);
            Some(parameter.rounded(on.slice_mut(rounded)).weight_decay(*decay))
        });
        let args = AdamWArgs::new(parameters, on.slice_mut(&step)).betas(BETAS[0], BETAS[1]);
        let args = if done.is_multiple_of(2) {
            args.learning_rate(RATE)
        } else {
            args.scheduled_rate(on.slice(&rate))
        };
        saved.iter().fold(args.epsilon(1e-3).gradient_scale(0.5), |args, (most, norm)| {
            args.clip(*most, on.slice_mut(norm))
        })
    })
}

fn with_types<G: Float, R: Float>() {
    let lens = proptest::prop_oneof![
        proptest::collection::vec(lengths(0..=2500), 0..=3),
        proptest::collection::vec(lengths(0..=9), MOST - 4..=MOST),
    ];
    let cases = (lens, 0..9u64, proptest::option::of(proptest::sample::select(&[1.0, 1e9][..])));
    briefly()
        .check(cases, |case, (lens, done, max_norm)| adamw::<G, R>(case, &lens, done, max_norm));
}

#[test]
fn sanitized_it_matches_its_reference() {
    with_types::<f32, bf16>();
    with_types::<f16, f16>();
}

#[test]
fn a_huge_gradient_is_clipped_and_one_that_is_not_finite_changes_nothing() -> Result<()> {
    for device in devices() {
        let (mut state, mut step, mut norm) = ([[1.0f32; 2], [0.0; 2], [0.0; 2]], [0], [0.0]);
        for (gradient, due) in [([3e30f32, -4e30], 5e30), ([1.0, f32::INFINITY], f32::INFINITY)] {
            let [weights, first, second] = &mut state;
            let parameter = Parameter::new(weights, &gradient, first, second).weight_decay(0.0);
            AdamW::run_on(
                device,
                AdamWArgs::new([parameter], &mut step).learning_rate(0.5).clip(1.0, &mut norm),
            )?;
            assert_near(&state.concat(), &[0.5, 1.5, 0.06, -0.08, 0.00036, 0.00064]);
            assert!(step == [1] && (norm[0] == due || (norm[0] / due - 1.0).abs() < 1e-6));
        }
    }
    Ok(())
}

#[test]
fn bad_settings_are_refused_by_name() {
    let run = |len: usize, beta: f64| {
        let [weights, first, second] = &mut [[0.0f32; 2]; 3];
        let parameter = Parameter::new(weights, &[0.0f32; 2][..len], first, second);
        AdamW::run(AdamWArgs::new([parameter], &mut [0]).betas(0.9, beta))
    };
    assert_says(run(1, 0.9), &["`parameters[0]` has 2 weights", "gradient has 1"]);
    assert_says(run(2, 1.0), &["`betas` is 1"]);
}
