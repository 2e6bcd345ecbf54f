//! `CrossEntropy`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::*;
use crate::harness::*;
use crate::norm::cases::{RowCase, on_every_variant, row_cases};

/// One row's loss and gradient, before any mean.
fn of_row(x: &[Real], target: usize, weights: &[Real], smoothing: f64) -> (Real, Vec<Real>) {
    let peak = x.iter().map(|it| it.value()).fold(f64::MIN, f64::max);
    let total: Real = x.iter().map(|&x| (x - peak).exp()).sum();
    let surprise = |col: usize| -(x[col] - peak) + total.ln();
    let share = |col: usize| {
        weights[col] * (smoothing / x.len() as f64)
            + weights[col] * if col == target { 1.0 - smoothing } else { 0.0 }
    };
    let cols = || 0..x.len();
    let all: Real = cols().map(share).sum();
    let gradient = cols().map(|col| (-surprise(col)).exp() * all - share(col));
    (cols().map(|col| share(col) * surprise(col)).sum(), gradient.collect())
}

#[test]
fn the_reference_is_the_gradient() {
    let (x, weights) = (scattered(5, 1.0), reals(&[0.5, 2.0, 1.0, 0.0, 3.0]));
    let row = |x: &[f64]| of_row(&reals(x), 1, &weights, 0.25);
    assert_is_gradient(&row(&x).1, &x, |x| row(x).0.value());
}

/// The options are weights, smoothing, a sum, the rows' losses, working in place, and leaving out the gradient.
fn cross_entropy<T: Float>(case: &mut Case<'_>, drawn: RowCase) -> Outcome {
    let is_swapped = drawn.shape.len() == 2 && drawn.axis == 0;
    let classes = drawn.shape[drawn.axis].max(1);
    let shape @ [rows, _] = [drawn.shape.iter().product::<usize>() / classes, classes];
    let placement = || match is_swapped {
        true => packed(shape).strides([1, rows.max(1) as isize]),
        false => RowCase::new(rows, classes, drawn.lie, 0).placement(),
    };
    let (smoothing, is_mean) = (if drawn.has(1) { 0.25 } else { 0.0 }, !drawn.has(2));
    let picked = case.array::<i32>([rows], Values::integers(0..=classes as i32 - 1));
    // The first row counts, so a mean has a divisor.
    let chosen = Vec::from_iter((0..rows).map(|row| if row % 3 == 1 { -7 } else { picked[[row]] }));
    let targets = case.input("targets", packed([rows]), Values::given(chosen.clone()));
    let clean = case.array::<T>(shape, Values::within(-6.0..=6.0));
    let values = Array::from_fn(shape, |at| if chosen[at[0]] < 0 { T::nan() } else { clean[at] });
    let logits = case.input::<T>("logits", placement(), Values::given(values.as_slice()));
    let weights = drawn
        .has(0)
        .then(|| case.input::<T::Wide>("weights", packed([classes]), Values::within(0.5..=2.0)));
    let of_class = Vec::from_iter(
        (0..classes).map(|col| weights.as_ref().map_or(1.0.into(), |it| it.at([col]))),
    );

    let all = clean.reals();
    let results =
        Vec::from_iter(all.as_slice().chunks(classes).zip(&chosen).map(|(x, &target)| {
            usize::try_from(target)
                .ok()
                .map(|target| (of_class[target], of_row(x, target, &of_class, smoothing)))
        }));
    let counted = || results.iter().flatten();
    let divisor = if is_mean { counted().map(|it| it.0).sum() } else { Real::from(1.0) };
    let loss = case.output::<T::Wide>("loss", packed([1]), |_| {
        let total = counted().map(|it| it.1.0 / divisor).sum::<Real>();
        if is_mean && rows == 0 { f64::NAN.into() } else { total }
    });
    let losses = drawn.has(3).then(|| {
        case.output::<T::Wide>("losses", packed([rows]), |at| {
            results[at[0]].as_ref().map_or(0.0.into(), |it| it.1.0)
        })
    });
    let slope = |at: &[usize]| match &results[at[0]] {
        Some((_, (_, gradient))) => (gradient[at[1]] * 4.0 / divisor).into(),
        None => Expected::from(T::zero()),
    };
    let gradient = match (drawn.has(4), drawn.has(5)) {
        (true, _) => Some(case.in_place::<T>("gradient", placement(), &values, slope)),
        (_, is_left_out) => {
            (!is_left_out).then(|| case.output::<T>("gradient", placement(), slope))
        }
    };
    case.launch::<CrossEntropy<T, i32>>(|on| {
        let (targets, loss) = (on.slice(&targets), on.slice_mut(&loss));
        let args = match &gradient {
            Some(gradient) if drawn.has(4) => {
                CrossEntropyArgs::in_place(on.view_mut(gradient), targets, loss)
            }
            Some(gradient) => CrossEntropyArgs::new(on.view(&logits), targets, loss)
                .gradient(on.view_mut(gradient)),
            None => CrossEntropyArgs::new(on.view(&logits), targets, loss),
        };
        let args = weights.iter().fold(args, |args, it| args.class_weights(on.slice(it)));
        let args = losses.iter().fold(args, |args, it| args.losses(on.slice_mut(it)));
        if is_mean { args } else { args.sum() }
            .ignore_index(-7)
            .label_smoothing(smoothing)
            .gradient_scale(4.0)
    })
}

for_types!(it_matches_its_reference: f32 f64 f16 bf16);
fn it_matches_its_reference<T: Float>() {
    with_any_variants().cases(10).check(row_cases::<T>(), cross_entropy::<T>);
}

#[test]
fn sanitized_every_variant_matches_it() {
    on_every_variant::<bf16>(cross_entropy::<bf16>);
}

#[test]
fn an_ignored_row_is_out_of_the_smoothing_and_the_divisor() -> Result<()> {
    for device in devices() {
        let (mut logits, mut loss) = ([0.0, 0.0, 2f32.ln(), f32::NAN, f32::NAN, f32::NAN], [0.0]);
        let args = CrossEntropyArgs::in_place(logits.view_mut([2, 3])?, &[2i64, -100], &mut loss);
        CrossEntropy::run_on(device, args.label_smoothing(0.3))?;
        assert_near(&[&loss[..], &logits].concat(), &[0.831777, 0.15, 0.15, -0.3, 0.0, 0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn a_masked_class_gets_nothing_and_a_sure_target_keeps_its_digits() -> Result<()> {
    for device in devices() {
        let (mut logits, mut loss) = ([f32::NEG_INFINITY, 0.0, 20.0], [0.0]);
        CrossEntropy::run_on(
            device,
            CrossEntropyArgs::in_place(logits.view_mut([1, 3])?, &[2], &mut loss),
        )?;
        let shares =
            [loss[0], logits[0], logits[1], logits[2]].map(|it| it / (-20f32).exp() / 10.0);
        assert_near(&shares, &[0.1, 0.0, 0.1, -0.1]);
    }
    Ok(())
}

#[test]
fn sanitized_a_bad_target_is_refused_with_nothing_changed_or_else_counted() -> Result<()> {
    for device in devices() {
        let stream = device.stream()?;
        let (mut logits, targets) = (stream.upload(&[1.0f32; 6])?, stream.upload(&[0, 2, -1])?);
        let (mut loss, mut bad) = (stream.zeros(1)?, stream.zeros(1)?);
        let args = CrossEntropyArgs::in_place(logits.view_mut([3, 2])?, &targets, &mut loss);
        assert_says(CrossEntropy::launch(&stream, args), &["`targets[1]` is 2", "2 classes"]);
        assert_eq!(stream.download(&logits)?, [1.0; 6]);
        let graph = stream.capture(|stream| {
            let args = CrossEntropyArgs::in_place(logits.view_mut([3, 2])?, &targets, &mut loss);
            CrossEntropy::launch(stream, args.bad_count(&mut bad))
        })?;
        stream.replay(&graph)?;
        assert_near(&stream.download(&logits)?, &[-0.5, 0.5, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(stream.download(&bad)?, [2]);
    }
    Ok(())
}
