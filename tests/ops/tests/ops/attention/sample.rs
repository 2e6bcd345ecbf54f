//! `Sample`.

use proptest::sample::select;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// The temperature, top-k, top-p and min-p.
type Settings = (f32, u32, f32, f32);

/// The tokens that are kept, in order, each with the share of the probability that it and those before it have.
fn kept(logits: &[f64], (temperature, k, p, min_p): Settings) -> Vec<(u32, f64)> {
    let logit = |token: u32| logits[token as usize].max(f64::NEG_INFINITY) + 0.0;
    let mut order = Vec::from_iter(0..logits.len() as u32);
    order.sort_by(|&a, &b| logit(b).total_cmp(&logit(a)));
    if temperature == 0.0 || logit(order[0]) == f64::NEG_INFINITY {
        return vec![(order[0], 1.0)];
    }
    let (top, temperature) = (logit(order[0]), f64::from(temperature));
    let weight = |token: u32| ((logit(token) - top) / temperature).exp();
    let shares = |order: &[u32]| {
        let (total, mut sum) = (order.iter().map(|&it| weight(it)).sum::<f64>(), 0.0);
        Vec::from_iter(order.iter().map(|&token| {
            sum += weight(token);
            (token, sum / total)
        }))
    };
    order.truncate(if k == 0 { usize::MAX } else { k as usize });
    order.truncate(1 + shares(&order).iter().take_while(|it| it.1 < f64::from(p) - 3e-7).count());
    order.retain(|&token| weight(token) >= f64::from(min_p));
    shares(&order)
}

fn draw<T: Float>(
    case: &mut Case<'_>,
    tokens: usize,
    settings: &[Settings],
    values: Values<T>,
) -> Outcome {
    let count = settings.len();
    let logits = case.input::<T>("logits", rows([count, tokens]), values);
    let aims = case.array::<f32>([count], Values::within(0.0..=0.999));
    // Each number lies in the middle of its token's share, where no rounding moves it to another.
    let chosen = Vec::from_iter((0..count).map(|row| {
        let kept =
            kept(&Vec::from_iter((0..tokens).map(|it| wide(logits[[row, it]]))), settings[row]);
        let place = kept.iter().position(|it| it.1 > f64::from(aims[[row]])).unwrap();
        let before = place.checked_sub(1).map_or(0.0, |it| kept[it].1);
        if kept[place].1 - before < 4e-6 {
            (kept[0].0, 0.0)
        } else {
            (kept[place].0, (before + kept[place].1) as f32 / 2.0)
        }
    }));
    let mut each = |name, of: &dyn Fn(usize) -> f32| {
        case.input(name, packed([count]), Values::given(Vec::from_iter((0..count).map(of))))
    };
    let (uniforms, temperature) =
        (each("uniforms", &|i| chosen[i].1), each("temperature", &|i| settings[i].0));
    let (top_p, min_p) = (each("top_p", &|i| settings[i].2), each("min_p", &|i| settings[i].3));
    let top_k = case.input(
        "top_k",
        packed([count]),
        Values::given(Vec::from_iter(settings.iter().map(|it| it.1))),
    );
    let out = case.output::<u32>("tokens", packed([count]), |at| chosen[at[0]].0);
    case.launch::<Sample<T>>(|on| {
        let args =
            SampleArgs::new(on.view(&logits), on.slice_mut(&out)).uniforms(on.slice(&uniforms));
        args.temperature(on.slice(&temperature))
            .top_k(on.slice(&top_k))
            .top_p(on.slice(&top_p))
            .min_p(on.slice(&min_p))
    })
}

fn sanitized_it_matches_a_sort<T: Float>() {
    let settings = (
        select(&[0.0, 0.3, 1.0, 1.0, 7.0][..]),
        select(&[0, 0, 1, 5, 50, 2000][..]),
        select(&[0.0, 0.37, 0.9, 1.0, 1.0][..]),
        select(&[0.0, 0.0, 0.07][..]),
    );
    let sizes = proptest::prop_oneof![lengths(1..=300), 4100..=6000usize];
    let drawn = (sizes, proptest::collection::vec(settings, 0..=3), proptest::bool::ANY);
    briefly().check(drawn, |case, (tokens, settings, ties)| {
        let values = if ties { Values::integers(-2..=2) } else { Values::within(-9.0..=9.0) };
        draw::<T>(
            case,
            tokens,
            &settings,
            values.with([T::nan(), T::neg_infinity(), T::neg_zero()]),
        )
    });
}
for_types!(sanitized_it_matches_a_sort: f32 f16 bf16);

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_whole_vocabulary() {
    let all = [
        (1.0, 50, 0.9, 0.0),
        (0.7, 0, 0.9, 0.0),
        (1.0, 0, 1.0, 0.1),
        (1.0, 5000, 1.0, 0.0),
        (0.0, 0, 1.0, 0.0),
    ];
    let property = Property::new().cases(3).on([gpu()]);
    property.check(128_250..=128_256usize, |case, tokens| {
        draw::<bf16>(case, tokens, &all, Values::within(-30.0..=9.0))
    });
}

/// The tokens that any of these numbers give, in order.
fn given(probabilities: &[f32], (k, p): (u32, f32), uniforms: &[f32]) -> Result<Vec<u32>> {
    let (logits, mut tokens) =
        (Vec::from_iter(probabilities.iter().map(|it| it.ln())), vec![0; uniforms.len()]);
    let logits =
        logits.view([1, logits.len()])?.broadcast([uniforms.len(), probabilities.len()])?;
    Sample::run(
        SampleArgs::new(logits, &mut tokens[..]).uniforms(uniforms).top_k(&[k]).top_p(&[p]),
    )?;
    tokens.sort();
    tokens.dedup();
    Ok(tokens)
}

#[test]
fn exactly_k_then_the_shortest_prefix_and_never_a_token_of_probability_0() -> Result<()> {
    let last = 1.0 - f32::EPSILON / 2.0;
    let (four, all) = (
        [0.125, 0.5, 0.125, 0.25],
        Vec::from_iter((0..32).map(|i| i as f32 / 32.0).chain([last, 1.0])),
    );
    assert_eq!(given(&four, (3, 1.0), &all)?, [0, 1, 3]);
    assert_eq!(given(&four, (2, 0.625), &all)?, [1]);
    assert_eq!(given(&four, (0, 0.75), &all)?, [1, 3]);
    assert_eq!(given(&[&[1.0 / 12.0; 12][..], &[0.0]].concat(), (0, 1.0), &[last, 1.0])?, [11]);
    assert_eq!(given(&[0.0, f32::NAN], (0, 1.0), &all)?, [0]);
    assert_eq!(given(&[1.0, f32::INFINITY, f32::INFINITY], (0, 1.0), &all)?, [1, 2]);
    Ok(())
}

#[test]
fn seeds_give_each_token_its_share_wherever_a_request_lies() -> Result<()> {
    let (logits, count) = ([0.125f32, 0.5, 0.125, 0.25].map(f32::ln), 1000);
    let sample = |seeds: &[u64], offsets: &[u32]| -> Result<_> {
        let (mut tokens, logits) =
            (vec![0; seeds.len()], logits.view([1, 4])?.broadcast([seeds.len(), 4])?);
        Sample::run(SampleArgs::new(logits, &mut tokens[..]).seeds(seeds, offsets))?;
        Ok(tokens)
    };
    let (seeds, offsets): (Vec<_>, Vec<_>) =
        (0..count).map(|i| (u64::from(i % 30), i / 30)).unzip();
    let tokens = sample(&seeds, &offsets)?;
    for (token, due) in [125, 500, 125, 250].into_iter().enumerate() {
        assert!(tokens.iter().filter(|&&it| it == token as u32).count().abs_diff(due) < 50);
    }
    assert_eq!(sample(&seeds[977..], &offsets[977..])?, tokens[977..]);
    assert_says(sample(&seeds[..2], &offsets[..3]), &["`offsets` has 3 elements", "2 rows"]);
    let unseeded = Sample::run(SampleArgs::new(logits.view([1, 4])?, &mut [0]).top_k(&[2]));
    assert_says(unseeded, &["`top_k`", "`seeds` or `uniforms`"]);
    Ok(())
}
