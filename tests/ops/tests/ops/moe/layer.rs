//! `Moe`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;
use crate::quant::scaled::on_both_pipelines;

#[derive(Debug, Clone, Copy)]
struct Drawn {
    /// The tokens, their width, and an expert's.
    sizes: [usize; 3],
    experts: usize,
    top: usize,
    /// With `Relu` the inputs are small integers, and the output must be exact.
    activation: Activation,
    /// The matrices as `[out, in]`, as `[in, out]`, or at any strides.
    lie: usize,
}

fn layer<T: Float>(case: &mut Case<'_>, drawn: &Drawn) -> Outcome {
    let Drawn { sizes: [tokens, hidden, width], experts, top, activation, lie } = *drawn;
    let is_exact = activation == Activation::Relu;
    let values =
        || if is_exact { Values::<T>::integers(-1..=1) } else { Values::within(-0.5..=0.5) };
    let mut matrices = |name, rows, cols| {
        let shape = [experts, rows, cols];
        let place = if lie == 2 || rows * cols == 0 {
            strided(shape)
        } else {
            [transposed(shape), packed(shape).offset(0)][lie].clone()
        };
        case.input::<T>(name, place, values())
    };
    let [gate, up, down] = [
        matrices("gate", hidden, width),
        matrices("up", hidden, width),
        matrices("down", width, hidden),
    ];
    let place = |shape: [usize; 2]| if lie == 2 { strided(shape) } else { packed(shape).offset(0) };
    let x = case.input::<T>("x", place([tokens, hidden]), values());
    let ids = Values::integers(0..=experts as i32 - 1).with([-1, experts as i32, i32::MIN]);
    let ids = case.input::<i32>("ids", place([tokens, top]), ids);
    let weights = case.input::<f32>("weights", place([tokens, top]), Values::integers(-2..=2));

    let activate = |x: f64| match activation {
        Activation::Relu => x.max(0.0),
        Activation::Silu => x / (1.0 + (-x).exp()),
        _ => x / (1.0 + (-1.5957691216057308 * (x + 0.044715 * x.powi(3))).exp()),
    };
    let rounded = |value: f64| wide(float::<T>(value));
    let [gates, ups, downs, xs] =
        [&gate, &up, &down, &x].map(|it| Vec::from_iter(it.as_slice().iter().map(|&it| wide(it))));
    // Each output's value, and the sum of the sizes of all that is rounded on the way to it.
    let (mut sums, mut bad) = (vec![(0.0, 0.0); tokens * hidden], 0);
    for (choice, &id) in ids.as_slice().iter().enumerate() {
        let Some(expert) = usize::try_from(id).ok().filter(|&it| it < experts) else {
            bad += i64::from(id != -1);
            continue;
        };
        let (token, weight) = (choice / top, f64::from(weights.as_slice()[choice]));
        let dot = |matrix: &[f64], col: usize| {
            (0..hidden)
                .map(|i| xs[token * hidden + i] * matrix[(expert * hidden + i) * width + col])
                .sum::<f64>()
        };
        let inner = Vec::from_iter(
            (0..width).map(|col| rounded(activate(dot(&gates, col)) * dot(&ups, col))),
        );
        for (col, (sum, size)) in sums[token * hidden..][..hidden].iter_mut().enumerate() {
            let terms = (0..width).map(|i| inner[i] * downs[(expert * width + i) * hidden + col]);
            *sum += weight * rounded(terms.clone().sum());
            *size += weight.abs() * (terms.map(f64::abs).sum::<f64>() + 1e-3);
        }
    }
    let y = case.output::<T>("y", place([tokens, hidden]), |at| {
        let (sum, size) = sums[at[0] * hidden + at[1]];
        if is_exact {
            Expected::from(float::<T>(sum))
        } else {
            Real::from(sum).within(2.0 * size * limits::<T>()[0]).into()
        }
    });
    let none = case.array::<i64>([1], Values::given([0]));
    let bad = case.in_place::<i64>("bad_count", packed([1]), &none, |_| bad);
    case.launch::<Moe<T>>(|on| {
        let experts = Experts { gate: on.view(&gate), up: on.view(&up), down: on.view(&down) };
        let (ids, weights) = (on.view(&ids), on.view(&weights));
        MoeArgs::new(on.view(&x), experts, ids, weights, on.view_mut(&y), on.slice_mut(&bad))
            .activation(activation)
    })
}

for_types!(any_layer_matches_its_reference: f16 bf16);
fn any_layer_matches_its_reference<T: Float>() {
    let activations =
        proptest::sample::select(&[Activation::Relu, Activation::Silu, Activation::GeluTanh][..]);
    let draws = (
        [lengths(0..=40), lengths(0..=70), lengths(0..=70)],
        1..=3usize,
        0..=3usize,
        activations,
        0..3usize,
    );
    on_both_pipelines().cases(4).check(draws, |case, (sizes, experts, top, activation, lie)| {
        layer::<T>(case, &Drawn { sizes, experts, top, activation, lie })
    });
}

#[test]
fn sanitized_gathered_rows_are_exact_over_several_steps_and_tiles() {
    let exact =
        |sizes, experts, lie| Drawn { sizes, experts, top: 2, activation: Activation::Relu, lie };
    let cases = [
        exact([150, 72, 40], 2, 0),
        exact([9, 400, 136], 3, 1),
        Drawn { activation: Activation::Silu, ..exact([5, 67, 21], 2, 2) },
    ];
    in_turn(on_both_pipelines(), &cases, layer::<bf16>);
}

#[test]
fn routing_and_the_layer_replay_in_a_graph() {
    replays_alike::<bf16>(12 * 16, |stream, keys, y| {
        let mut all = stream.scratch::<bf16>(4 * 16 * 8)?;
        Cast::launch(stream, CastArgs::new(keys.slice(..all.len())?, &mut all))?;
        let (x, scores) = (all.slice(..12 * 16)?.view([12, 16])?, keys.slice(..48)?.view([12, 4])?);
        let (mut ids, mut weights, mut bad) =
            (stream.scratch(24)?, stream.scratch(24)?, stream.zeros(1)?);
        let args = RouteArgs::new(scores, ids.view_mut([12, 2])?, weights.view_mut([12, 2])?);
        Route::launch(stream, args.sigmoid())?;
        let each = all.view([4, 16, 8])?;
        let (experts, y) =
            (Experts { gate: each, up: each, down: each.t() }, y.view_mut([12, 16])?);
        Moe::launch(
            stream,
            MoeArgs::new(x, experts, ids.view([12, 2])?, weights.view([12, 2])?, y, &mut bad),
        )
    });
}

#[test]
fn matrices_that_do_not_fit_are_refused_with_their_shapes() -> Result<()> {
    let (all, mut y, mut bad) = ([bf16::ONE; 6], [bf16::ZERO; 2], [0]);
    let (each, ids, weights) = (all.view([1, 2, 3])?, [0].view([1, 1])?, [1.0].view([1, 1])?);
    let experts = Experts { gate: each, up: each, down: each };
    let args =
        MoeArgs::new(all[..2].view([1, 2])?, experts, ids, weights, y.view_mut([1, 2])?, &mut bad);
    assert_says(Moe::run(args), &["`down` is [1, 2, 3]", "[experts, width, 2]"]);
    Ok(())
}
