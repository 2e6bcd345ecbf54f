//! `ActivationBackward` and `GateBackward`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::gemm::activate;
use crate::harness::*;

const ALL: [Activation; 4] =
    [Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu];

fn derivative(activation: Activation, x: Real) -> Real {
    let sigmoid = |x: Real| Real::from(1.0) / ((-x).exp() + 1.0);
    let gated =
        |inner: Real, stretch: Real| sigmoid(inner) + stretch * sigmoid(inner) * sigmoid(-inner);
    match activation {
        Activation::Relu => f64::from(x.value() > 0.0).into(),
        Activation::Gelu => {
            let share = (x * -std::f64::consts::FRAC_1_SQRT_2).apply(libm::erfc, 8.0) * 0.5;
            share + x * (x * x * -0.5).exp() / std::f64::consts::TAU.sqrt()
        }
        Activation::GeluTanh => {
            let (linear, cubic) =
                (x * 1.5957691216057308, x * x * x * (1.5957691216057308 * 0.044715));
            gated(linear + cubic, linear + cubic * 3.0)
        }
        _ => gated(x, x),
    }
}

#[test]
fn the_reference_is_the_derivative() {
    let x = Vec::from_iter(scattered(20, 1.0).iter().map(|x| 5.0 * x));
    for activation in ALL {
        let slopes = Vec::from_iter(x.iter().map(|&x| derivative(activation, x.into())));
        let total =
            |x: &[f64]| x.iter().map(|&x| activate(Some(activation), x.into()).value()).sum();
        assert_is_gradient(&slopes, &x, total);
    }
}

for_types!(sanitized_they_match_their_reference: f32 f64 f16 bf16);
fn sanitized_they_match_their_reference<T: Float>() {
    let cases = (shapes(0..=4, 500), proptest::sample::select(&ALL[..]), proptest::bool::ANY);
    Property::new().cases(16).check(cases.clone(), |case, (shape, activation, in_place)| {
        let x = case.input::<T>("x", strided(&shape), Values::within(-8.0..=8.0));
        let dy = case.input::<T>("dy", strided(&shape), Values::within(-2.0..=2.0));
        let slope = |at: &[usize]| dy.at(at) * derivative(activation, x.at(at));
        let dx = match in_place {
            true => case.in_place::<T>("dx", strided(&shape), &dy, slope),
            false => case.output::<T>("dx", strided(&shape), slope),
        };
        case.launch::<ActivationBackward<T>>(|on| match in_place {
            true => ActivationBackwardArgs::in_place(activation, on.view(&x), on.view_mut(&dx)),
            false => {
                ActivationBackwardArgs::new(activation, on.view(&x), on.view(&dy), on.view_mut(&dx))
            }
        })
    });
    Property::new().cases(8).check(cases, |case, (shape, activation, _)| {
        let [gate, up, dy] = ["gate", "up", "dy"]
            .map(|name| case.input::<T>(name, strided(&shape), Values::within(-4.0..=4.0)));
        let d_gate = case.output::<T>("d_gate", strided(&shape), |at| {
            dy.at(at) * up.at(at) * derivative(activation, gate.at(at))
        });
        let d_up = case.output::<T>("d_up", strided(&shape), |at| {
            dy.at(at) * activate(Some(activation), gate.at(at))
        });
        case.launch::<GateBackward<T>>(|on| {
            let [gate, up, dy] = [&gate, &up, &dy].map(|it| on.view(it));
            GateBackwardArgs::new(
                activation,
                gate,
                up,
                dy,
                on.view_mut(&d_gate),
                on.view_mut(&d_up),
            )
        })
    });
}

for_types!(an_infinity_gives_the_limit_and_a_nan_stays: f32 f64 f16 bf16);
fn an_infinity_gives_the_limit_and_a_nan_stays<T: Float>() {
    let x = [T::neg_infinity(), T::min_value(), T::max_value(), T::infinity(), T::nan()];
    for (device, activation) in devices().iter().flat_map(|device| ALL.map(|it| (device, it))) {
        let mut dx = [T::one(); 5];
        ActivationBackward::run_on(
            device,
            ActivationBackwardArgs::in_place(activation, &x, &mut dx),
        )
        .unwrap();
        let [limits @ .., last] = dx.map(wide);
        assert!(
            limits == [0.0, 0.0, 1.0, 1.0] && last.is_nan(),
            "{activation:?} on {device}: {dx:?}"
        );
    }
}
