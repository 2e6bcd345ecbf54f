//! `Route` and `SortByExpert`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// The options are the sigmoid, renormalizing, and a bias.
fn route<T: Float>(
    case: &mut Case<'_>,
    [tokens, experts, top]: [usize; 3],
    options: [bool; 3],
) -> Outcome {
    let [is_sigmoid, renormalizes, has_bias] = options;
    // Scores tie often, and the biases set the experts further apart than any weights can.
    let scores = case.input::<T>("scores", strided([tokens, experts]), Values::integers(-6..=6));
    let biases = Vec::from_iter((0..experts).map(|it| (it * 37 % 211 * 2) as f32));
    let bias = case.input::<f32>("bias", packed([experts]), Values::given(biases));
    let choices = Vec::from_iter((0..tokens).map(|token| {
        let score = |expert: usize| wide(scores[[token, expert]]);
        let total: f64 = (0..experts).map(|it| score(it).exp()).sum();
        let weight = |it| {
            if is_sigmoid { 1.0 / (1.0 + (-score(it)).exp()) } else { score(it).exp() / total }
        };
        let key = |it| if has_bias { weight(it) + f64::from(bias[[it]]) } else { score(it) + 0.0 };
        let mut order = Vec::from_iter(0..experts);
        order.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
        let sum = if renormalizes { order[..top].iter().map(|&it| weight(it)).sum() } else { 1.0 };
        Vec::from_iter(order[..top].iter().map(|&it| (it as i32, weight(it) / sum)))
    }));
    let ids = case.output::<i32>("ids", strided([tokens, top]), |at| choices[at[0]][at[1]].0);
    let weights = case.output::<f32>("weights", strided([tokens, top]), |at| {
        let weight = choices[at[0]][at[1]].1;
        Real::from(weight).within(3e-6 * weight)
    });
    case.launch::<Route<T>>(|on| {
        let mut args = RouteArgs::new(on.view(&scores), on.view_mut(&ids), on.view_mut(&weights));
        args = if is_sigmoid { args.sigmoid() } else { args };
        args = if renormalizes { args.renormalize() } else { args };
        if has_bias { args.bias(on.slice(&bias)) } else { args }
    })
}

for_types!(sanitized_the_best_experts_come_first: f32 f16 bf16);
fn sanitized_the_best_experts_come_first<T: Float>() {
    let sizes = (0..=6usize, lengths(1..=200), proptest::prop_oneof![0..=8usize, 60..=70usize]);
    briefly().check(
        (sizes, [proptest::bool::ANY; 3]),
        |case, ((tokens, experts, top), options)| {
            route::<T>(case, [tokens, experts, top.min(experts)], options)
        },
    );
}

#[test]
fn any_scores_give_distinct_and_valid_ids() -> Result<()> {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let rows: [(&[f32], &[i32]); 4] = [
        (&[nan; 8], &[0, 1, 2]),
        (&[1.0, 3.0, 3.0, 3.0], &[1, 2]),
        (&[-inf; 3], &[0, 1, 2]),
        (&[-0.0, inf, 0.0, -nan, -inf], &[3, 1, 0, 2, 4]),
    ];
    for (device, (scores, due)) in devices().iter().flat_map(|device| rows.map(|row| (device, row)))
    {
        let (mut ids, mut weights, shape) =
            (vec![-1; due.len()], vec![0.0; due.len()], [1, due.len()]);
        let args = RouteArgs::new(
            scores.view([1, scores.len()])?,
            ids.view_mut(shape)?,
            weights.view_mut(shape)?,
        );
        Route::run_on(device, args)?;
        assert_eq!(ids, due, "of {scores:?} on {device}");
    }
    let (mut ids, mut weights) = ([0; 3], [0.0; 3]);
    let args =
        RouteArgs::new([1.0f32; 2].view([1, 2])?, ids.view_mut([1, 3])?, weights.view_mut([1, 3])?);
    assert_says(Route::run(args), &["`ids` is [1, 3]", "up to 2"]);
    Ok(())
}

fn sort(
    case: &mut Case<'_>,
    shape @ [_, top]: [usize; 2],
    experts: usize,
    values: Values<i32>,
) -> Outcome {
    let ids = case.input::<i32>("ids", strided(shape), values);
    let (all, is_valid) = (ids.as_slice(), |id: i32| (0..experts as i32).contains(&id));
    let mut order = Vec::from_iter((0..all.len()).filter(|&i| is_valid(all[i])));
    order.sort_by_key(|&i| all[i]);
    let mut places = vec![-1; all.len()];
    order.iter().zip(0..).for_each(|(&i, row)| places[i] = row);
    let count = |expert: usize| all.iter().filter(|&&id| id == expert as i32).count() as i32;
    let sizes = case.output::<i32>("sizes", packed([experts]), |at| count(at[0]));
    let token = |at: &[usize]| order.get(at[0]).map_or(-1, |i| (i / top) as i32);
    let tokens = case.output::<i32>("tokens", packed([all.len()]), token);
    let rows = case.output::<i32>("rows", packed([all.len()]), |at| places[at[0]]);
    let before = case.array::<i64>([1], Values::given([5]));
    let bad = all.iter().filter(|&&id| id != -1 && !is_valid(id)).count() as i64;
    let bad = case.in_place::<i64>("bad_count", packed([1]), &before, |_| 5 + bad);
    case.launch::<SortByExpert>(|on| {
        let (sizes, tokens, rows) =
            (on.slice_mut(&sizes), on.slice_mut(&tokens), on.slice_mut(&rows));
        SortByExpertArgs::new(on.view(&ids), sizes, tokens, rows, on.slice_mut(&bad))
    })
}

#[test]
fn sanitized_the_sort_is_stable_and_counts_bad_ids() {
    let sizes = (lengths(0..=400), 0..=6usize, proptest::prop_oneof![0..=9usize, 250..=300usize]);
    Property::new().cases(12).check(sizes, |case, (tokens, top, experts)| {
        let ids = Values::integers(-2..=experts as i32).with([i32::MIN, i32::MAX]);
        sort(case, [tokens, top], experts, ids)
    });
}
