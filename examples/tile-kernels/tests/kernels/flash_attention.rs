use tile_kernels::{FlashArgs, FlashAttention};
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::{placed, property};

fn attention<T: Float, const WIDTH: u32>(
    case: &mut Case<'_>,
    shape: [usize; 4],
    is_aligned: bool,
) -> Outcome {
    let [batch, heads, len, width] = shape;
    let [q, k, v] = [("q", 4.0), ("k", 1.0), ("v", 1.0)].map(|(name, most)| {
        case.input::<T>(name, placed(shape, is_aligned), Values::within(-most..=most))
    });
    let [queries, keys, values] = [&q, &k, &v].map(|input| input.reals());
    let rows = Array::from_fn([batch, heads, len], |at| {
        let first = (at[0] * heads + at[1]) * len * width;
        let query = &queries.as_slice()[first + at[2] * width..][..width];
        let seen = keys.as_slice()[first..].chunks(width).take(at[2] + 1);
        let score = |key: &[Real]| key.iter().zip(query).map(|(&a, &b)| a * b).sum::<Real>();
        let scores = Vec::from_iter(seen.map(|key| score(key) * (width as f64).powf(-0.5)));
        let top = scores.iter().map(|score| score.value()).fold(f64::MIN, f64::max);
        let weights = Vec::from_iter(scores.iter().map(|&score| (score - top).exp()));
        let column = |col: usize| {
            let column = values.as_slice()[first + col..].iter().step_by(width);
            let terms = weights.iter().zip(column).map(|(weight, &x)| weight.narrowed::<T>() * x);
            terms.sum::<Real>() / weights.iter().sum::<Real>()
        };
        Vec::from_iter((0..width).map(column))
    });
    let out = case.output::<T>("out", placed(shape, is_aligned), |at| rows[&at[..3]][at[3]]);
    case.launch::<FlashAttention<T, WIDTH>>(|on| {
        FlashArgs::new(on.view(&q), on.view(&k), on.view(&v), on.view_mut(&out))
    })
}

#[test]
fn sanitized_it_matches_its_reference_at_any_size_and_strides() {
    let drawn = ([1..=2usize, 1..=2], lengths(0..=70), lengths(1..=64), proptest::bool::ANY);
    property().cases(6).check(drawn, |case, ([batch, heads], len, width, is_aligned)| {
        attention::<f16, 64>(case, [batch, heads, len, width], is_aligned)
    });
}

#[test]
fn sanitized_blocks_take_several_tiles_and_stages_come_round() {
    property().example(|case| attention::<bf16, 128>(case, [1, 1, 260, 128], true));
    property().example(|case| attention::<f16, 64>(case, [1, 5, 9, 8], true));
}

#[test]
fn equal_scores_of_any_size_average_the_values() {
    let shape = [1, 1, 3, 64];
    for (query, key) in [(20_000.0, 20_000.0), (40_000.0, 40_000.0), (-60_000.0, 50_000.0)] {
        property().example(|case| {
            let all = |value: f32| Values::given(vec![f16::from_f32(value); 3 * 64]);
            let q = case.input("q", placed(shape, true), all(query));
            let k = case.input("k", placed(shape, true), all(key));
            let v = case.input("v", placed(shape, true), all(1.0));
            let out = case.output::<f16>("out", placed(shape, true), |_| Real::from(1.0f32));
            case.launch::<FlashAttention<f16, 64>>(|on| {
                FlashArgs::new(on.view(&q), on.view(&k), on.view(&v), on.view_mut(&out))
            })
        });
    }
}

#[test]
fn heads_that_are_too_wide_are_refused() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (x, mut y) = (stream.zeros::<f16>(65)?, stream.zeros(65)?);
    let x = x.view([1, 1, 1, 65])?;
    let args = FlashArgs::new(x, x, x, y.view_mut([1, 1, 1, 65])?);
    let message = FlashAttention::<_, 64>::launch(&stream, args).unwrap_err().to_string();
    assert!(message.contains("heads of 65, and the limit is 64"), "{message}");
    Ok(())
}
