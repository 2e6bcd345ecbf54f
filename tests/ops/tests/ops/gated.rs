//! `GatedGemm` and `Gate`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

const ACTIVATIONS: [Activation; 4] =
    [Activation::Silu, Activation::GeluTanh, Activation::Relu, Activation::Gelu];

/// With room for the shortcuts of a 16-bit result.
fn activated<T: Float>(activation: Activation, x: Real) -> Real {
    let exact = |x: f64| match activation {
        Activation::Relu => x.max(0.0),
        Activation::Silu => x / (1.0 + (-x).exp()),
        Activation::Gelu => x * libm::erfc(-x / 2f64.sqrt()) / 2.0,
        _ => x / (1.0 + (-(8.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x)).exp()),
    };
    x.apply(exact, 64.0)
        .within(if size_of::<T>() == 2 { 1e-4 } else { 1e-6 } * x.value().abs().min(1.0))
}

fn gated<T: Float>(case: &mut Case<'_>, [m, n, k]: [usize; 3], activation: Activation) -> Outcome {
    // Their sums are exact in every type, so it does not matter whether a variant rounds them.
    let mut input =
        |name, rows| case.input::<T>(name, packed([rows, k]).offset(0), Values::integers(-1..=1));
    let (a, gate, up) = (input("a", m), input("gate", n), input("up", n));
    let c = case.output::<T>("c", strided([m, n]), |at| {
        let product =
            |b: &Input<T>| (0..k).map(|i| wide(a[[at[0], i]]) * wide(b[[at[1], i]])).sum::<f64>();
        activated::<T>(activation, product(&gate).into()) * product(&up)
    });
    case.launch::<GatedGemm<T>>(|on| {
        GatedGemmArgs::new(
            activation,
            on.view(&a),
            on.view(&gate).t(),
            on.view(&up).t(),
            on.view_mut(&c),
        )
    })
}

fn sanitized_every_variant_matches_its_reference<T: Float>() {
    // The last two put several teams of `few` in a block: on a checked device, and on a card.
    let sizes = [
        [3, 37, 200],
        [70, 135, 72],
        [16, 20, 13],
        [5, 9, 8],
        [27, 41, 136],
        [17, 300, 264],
        [2, 3, 0],
        [3, 150, 200],
        [1, 2120, 8],
    ];
    let cases = Vec::from_iter(sizes.into_iter().zip(ACTIVATIONS.into_iter().cycle()));
    let is_due = |variant: Variant, device: &DeviceInfo| match variant.name() {
        "apart" => true,
        "portable" => size_of::<T>() == 2,
        _ => runs_hopper::<T>(device),
    };
    in_turn(Property::new().variants_due(is_due), &cases, |case, &(sizes, activation)| {
        gated::<T>(case, sizes, activation)
    });
}
for_types!(sanitized_every_variant_matches_its_reference: f32 f16 bf16);

fn sanitized_one_row_takes_columns_enough_to_fill_the_device<T: Float>() {
    for device in hopper_devices() {
        let n = 4 * device.info().multiprocessors as usize + 1;
        let property = with_any_variants().on([device]);
        property.example(|case| gated::<T>(case, [1, n, 2056], Activation::Silu));
    }
}
for_types!(sanitized_one_row_takes_columns_enough_to_fill_the_device: f16 bf16);

fn sanitized_a_gate_alone_takes_any_strides<T: Float>() {
    briefly().check(([lengths(0..=9), lengths(0..=90)], 0..4usize), |case, (shape, which)| {
        let [gate, up] = ["gate", "up"]
            .map(|name| case.input::<T>(name, strided(shape), Values::within(-4.0..=4.0)));
        let y = case.output::<T>("y", strided(shape), |at| {
            activated::<T>(ACTIVATIONS[which], gate.at(at)) * up.at(at)
        });
        case.launch::<Gate<T>>(|on| {
            GateArgs::new(ACTIVATIONS[which], on.view(&gate), on.view(&up), on.view_mut(&y))
        })
    });
}
for_types!(sanitized_a_gate_alone_takes_any_strides: f32 bf16);

#[test]
fn mismatches_are_refused_with_the_shapes() -> Result<()> {
    let (x, mut c) = ([0.0f32; 6], [0.0f32; 4]);
    let (wide, tall) = (x.view([2, 3])?, x.view([3, 2])?);
    let args = GatedGemmArgs::new(Activation::Silu, wide, tall, wide, c.view_mut([2, 2])?);
    assert_says(GatedGemm::run(args), &["`gate` is [3, 2], `up` is [2, 3]"]);
    assert_says(
        Gate::run(GateArgs::new(Activation::Silu, wide, wide, c.view_mut([2, 2])?)),
        &["`y` is [2, 2]"],
    );
    Ok(())
}
