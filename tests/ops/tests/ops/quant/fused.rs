//! `RmsNormQuantize` and `SiluMulQuantize`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::quantize::Coded;
use crate::harness::*;

/// What the kernel's own roundings may move a value by, as a share of it.
const SLACK: f64 = 2e-5;

/// Rows of each kernel: in registers, short, flat, in shared memory, and streamed.
const SHAPES: [[usize; 2]; 8] =
    [[3, 64], [0, 8], [2, 0], [700, 3], [300, 21], [40, 1032], [9, 1001], [1, 140_003]];

/// The codes of `y`, either neighbour of a near tie, and unless it is `given` each row's scale.
fn outputs<Q: Coded + Storage>(
    case: &mut Case<'_>,
    place: Placement,
    (y, [rows, cols]): (&[f64], [usize; 2]),
    given: Option<f32>,
) -> (Output<Q>, Option<Output<f32>>) {
    let peak =
        |row: usize| y[row * cols..][..cols].iter().fold(0.0, |peak: f64, it| peak.max(it.abs()));
    let found = |row| (peak(row) / f64::from(Q::GREATEST)).max(f32::MIN_POSITIVE.into());
    let scales = Vec::from_iter((0..rows).map(|row| given.map_or(found(row), f64::from)));
    let q = case.output::<Q>("q", place, |at| {
        let quotient = y[at[0] * cols + at[1]] / scales[at[0]];
        let [low, high] = [-SLACK, SLACK]
            .map(|by| f64::from(Q::encode(&[(quotient * (1.0 + by)) as f32]).decode(0)));
        Expected::fields([Real::from(low).within((high - low).abs())])
    });
    let found = |at: &[usize]| Real::from(scales[at[0]]).within(SLACK * scales[at[0]]);
    (q, given.is_none().then(|| case.output::<f32>("scales", packed([rows]), found)))
}

fn rms_norm<T: Float, Q: Coded + Storage>(
    case: &mut Case<'_>,
    shape: [usize; 2],
    turn: usize,
    size: f64,
) -> Outcome {
    let ([_, cols], has_residual, given) =
        (shape, !turn.is_multiple_of(3), (turn % 4 == 3).then_some(0.015));
    let place = || if turn % 5 == 4 { strided(shape) } else { packed(shape) };
    let x = case.input::<T>("x", place(), Values::within(-size..=size));
    let total = case.array::<T>(shape, Values::within(-size..=size));
    let weight = case.input::<T>("weight", packed([cols]), Values::within(-2.0..=2.0));
    let scale = case.input::<f32>("scale", packed([1]), Values::given([given.unwrap_or(1.0)]));
    let added = |(&x, &total): (&T, &T)| if has_residual { x + total } else { x };
    let sums = Vec::from_iter(x.as_slice().iter().zip(total.as_slice()).map(added));
    let y = Vec::from_iter(sums.chunks(cols.max(1)).flat_map(|row| {
        let rms = (row.iter().map(|&it| wide(it).powi(2)).sum::<f64>() / cols as f64 + 1e-6).sqrt();
        row.iter().zip(weight.as_slice()).map(move |(&x, &weight)| wide(x) / rms * wide(weight))
    }));
    let (q, scales) = outputs::<Q>(case, place(), (&y, shape), given);
    let total = has_residual
        .then(|| case.in_place::<T>("total", place(), &total, |at| sums[at[0] * cols + at[1]]));
    case.launch::<RmsNormQuantize<T, Q>>(|on| {
        let args = match &scales {
            Some(scales) => {
                RmsNormQuantizeArgs::new(on.view(&x), on.view_mut(&q), on.slice_mut(scales))
            }
            None => RmsNormQuantizeArgs::given(on.view(&x), on.view_mut(&q), on.slice(&scale)),
        };
        let args = args.weight(on.slice(&weight));
        if let Some(total) = &total { args.accumulate(on.view_mut(total)) } else { args }
    })
}

fn silu_mul<T: Float, Q: Coded + Storage>(
    case: &mut Case<'_>,
    shape: [usize; 2],
    turn: usize,
) -> Outcome {
    let ([_, cols], smooths, given) = (shape, turn % 2 == 1, turn.is_multiple_of(4).then_some(0.1));
    let place = || if turn % 5 == 4 { strided(shape) } else { rows(shape) };
    let [gate, up] =
        ["gate", "up"].map(|name| case.input::<T>(name, place(), Values::within(-4.0..=4.0)));
    let smooth = case.input::<T>("smooth", packed([cols]), Values::within(0.5..=2.0));
    let scale = case.input::<f32>("scale", packed([1]), Values::given([given.unwrap_or(1.0)]));
    let y = Vec::from_iter(gate.as_slice().iter().zip(up.as_slice()).enumerate().map(
        |(i, (&gate, &up))| {
            wide(gate) / (1.0 + (-wide(gate)).exp())
                * wide(up)
                * if smooths { wide(smooth[[i % cols]]) } else { 1.0 }
        },
    ));
    let (q, scales) = outputs::<Q>(case, place(), (&y, shape), given);
    case.launch::<SiluMulQuantize<T, Q>>(|on| {
        let (gate, up, q) = (on.view(&gate), on.view(&up), on.view_mut(&q));
        let args = match &scales {
            Some(scales) => SiluMulQuantizeArgs::new(gate, up, q, on.slice_mut(scales)),
            None => SiluMulQuantizeArgs::given(gate, up, q, on.slice(&scale)),
        };
        if smooths { args.smooth(on.slice(&smooth)) } else { args }
    })
}

fn turns(count: usize) -> Vec<([usize; 2], usize)> {
    SHAPES.into_iter().zip(0..count).collect()
}

#[test]
fn sanitized_a_norms_codes_are_those_of_its_exact_values() {
    in_turn(Property::new(), &turns(8), |case, &(shape, turn)| {
        rms_norm::<bf16, e4m3>(case, shape, turn, 3.0)
    });
    in_turn(Property::new(), &turns(5), |case, &(shape, turn)| {
        rms_norm::<f16, i8>(case, shape, turn + 3, 3.0)
    });
}

#[test]
fn a_norm_takes_rows_whose_squares_overflow() {
    Property::new().example(|case| rms_norm::<bf16, e4m3>(case, [3, 200], 0, 1e30));
}

#[test]
fn sanitized_a_gates_codes_are_those_of_its_exact_values() {
    in_turn(Property::new(), &turns(7), |case, &(shape, turn)| {
        silu_mul::<bf16, e4m3>(case, shape, turn)
    });
    in_turn(Property::new(), &turns(4), |case, &(shape, turn)| {
        silu_mul::<f16, i8>(case, shape, turn + 3)
    });
}

#[test]
fn wrong_scales_and_codes_are_refused() {
    let (x, mut q, mut scales) = ([bf16::ONE; 4], [0i8; 4], [0.0f32; 2]);
    assert_says(
        RmsNormQuantize::run(RmsNormQuantizeArgs::new(&x, &mut q, &mut scales)),
        &["scales", "1 rows"],
    );
    assert_says(
        SiluMulQuantize::run(SiluMulQuantizeArgs::given(&x, &x, &mut q, &scales)),
        &["scale", "not 1"],
    );
    let mut pairs = [tilekit::i4x2::default(); 2];
    assert_says(
        RmsNormQuantize::run(RmsNormQuantizeArgs::given(&x, &mut pairs, &[1.0])),
        &["4 bits"],
    );
}
