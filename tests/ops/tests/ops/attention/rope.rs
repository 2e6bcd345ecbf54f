//! `Rope`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

const POSITIONS: usize = 9;
const PAGE: usize = 3;

/// The options are pairing by halves, a norm, and working in place. The keys go nowhere, to an output, or to a cache.
fn rope<T: Float>(
    case: &mut Case<'_>,
    [tokens, width, pairs, keys]: [usize; 4],
    options: [bool; 3],
    in_packs: bool,
) -> Outcome {
    let aligned = |shape: &[usize]| packed(shape).offset(0);
    let rows = |shape: &[usize]| if in_packs { aligned(shape) } else { rows(shape) };
    let strided = |shape: &[usize]| if in_packs { aligned(shape) } else { strided(shape) };
    let of_values = if in_packs { 72 } else { 11 };
    let ([by_halves, normalizes, in_place], pairs) = (options, pairs.min(width / 2));
    let is_reversed = tokens % 3 == 1;
    let table =
        case.input::<f32>("table", strided(&[POSITIONS, pairs, 2]), Values::within(-1.0..=1.0));
    let positions =
        case.input::<u32>("positions", packed([tokens]), Values::integers(0..=POSITIONS as i32));
    let slots =
        case.input::<i32>("slots", packed([tokens]), Values::integers(-1..=2 * PAGE as i32));
    let mut input =
        |name, shape: &[usize]| case.input::<T>(name, rows(shape), Values::within(-2.0..=2.0));
    let (q, k, v) = (
        input("q", &[tokens, 5, width]),
        input("k", &[tokens, 2, width]),
        input("v", &[tokens, 2, of_values]),
    );
    let weights = ["of_q", "of_k"]
        .map(|name| case.input::<T>(name, packed([width]), Values::within(0.5..=2.0)));
    let turned = |x: &Input<T>, weight: &Input<T>, [token, head, col]: [usize; 3]| {
        let squares: Real =
            (0..width).map(|i| x.at([token, head, i]) * x.at([token, head, i])).sum();
        let normalized =
            |i| x.at([token, head, i]) * (squares / width as f64 + 1e-5).rsqrt() * weight.at([i]);
        let at = |i| if normalizes { normalized(i) } else { x.at([token, head, i]) };
        let position = positions[[token]] as usize;
        match (col < 2 * pairs, position < POSITIONS) {
            (false, _) => return at(col),
            (true, false) => return f64::NAN.into(),
            _ => {}
        }
        let (pair, is_first, gap) =
            if by_halves { (col % pairs, col < pairs, pairs) } else { (col / 2, col % 2 == 0, 1) };
        let other = if is_first { -at(col + gap) } else { at(col - gap) };
        let other = if is_reversed { -other } else { other };
        at(col) * table.at([position, pair, 0]) + other * table.at([position, pair, 1])
    };
    let of_q = |at: &[usize]| turned(&q, &weights[0], [at[0], at[1], at[2]]);
    let out = match in_place {
        true => case.in_place::<T>("out", strided(q.shape()), &q, of_q),
        false => case.output::<T>("out", strided(q.shape()), of_q),
    };
    let of_k = |at: &[usize]| turned(&k, &weights[1], [at[0], at[1], at[2]]);
    let k_out = (keys == 1).then(|| case.output::<T>("k_out", rows(k.shape()), of_k));
    let cache = (keys == 2).then(|| {
        [("k_cache", width), ("v_cache", of_values)].map(|(name, len)| {
            case.output::<T>(name, strided(&[2, 2, PAGE, len]), |at| {
                match (0..tokens).rfind(|&it| slots[[it]] == (at[0] * PAGE + at[2]) as i32) {
                    None => Expected::untouched(),
                    Some(token) if name == "k_cache" => of_k(&[token, at[1], at[3]]).into(),
                    Some(token) => v[[token, at[1], at[3]]].into(),
                }
            })
        })
    });
    case.launch::<Rope<T>>(|on| {
        let pairing = if by_halves { Pairing::Halves } else { Pairing::Interleaved };
        let (rotation, out) =
            (Rotation::new(pairing, on.view(&table), on.slice(&positions)), on.view_mut(&out));
        let rotation = if is_reversed { rotation.reversed() } else { rotation };
        let mut args = if in_place {
            RopeArgs::in_place(rotation, out)
        } else {
            RopeArgs::new(rotation, on.view(&q), out)
        };
        args = if normalizes {
            args.norm(on.slice(&weights[0]), on.slice(&weights[1]), 1e-5)
        } else {
            args
        };
        args = k_out.iter().fold(args, |args, out| args.keys(on.view(&k), on.view_mut(out)));
        cache.iter().fold(args, |args, parts| {
            args.append(
                [on.view(&k), on.view(&v)],
                on.slice(&slots),
                parts.each_ref().map(|it| on.view_mut(it)),
            )
        })
    })
}

fn sanitized_it_matches_its_reference<T: Float>() {
    let sizes = [0..=7usize, 1..=140, 0..=90, 0..=2];
    Property::new().cases(12).check((sizes, [proptest::bool::ANY; 3]), |case, (sizes, options)| {
        rope::<T>(case, sizes, options, false)
    });
}
for_types!(sanitized_it_matches_its_reference: f32 f16 bf16);

/// With several blocks for a token, and heads that end in half of a thread's share.
fn sanitized_operands_in_packs_match_it_too<T: Float>() {
    let cases = [
        ([7, 256, 128, 2], [true, false]),
        ([7, 40, 8, 2], [false, true]),
        ([3, 88, 24, 1], [true, true]),
        ([2, 64, 32, 0], [false, false]),
    ];
    in_turn(Property::new(), &cases, |case, &(sizes, [by_halves, in_place])| {
        rope::<T>(case, sizes, [by_halves, false, in_place], true)
    });
}
for_types!(sanitized_operands_in_packs_match_it_too: f32 f16 bf16);

#[test]
fn values_that_are_worked_out_by_hand() -> Result<()> {
    let turned = |pairing, position: usize, mut x: Vec<f32>| -> Result<_> {
        let width = x.len();
        let table = rope_table(position..position + 1, &rope_frequencies(width, 1e4));
        let rotation = Rotation::new(pairing, table.view([1, width / 2, 2])?, &[0]);
        Rope::run(RopeArgs::in_place(rotation, x.view_mut([1, 1, width])?))?;
        Ok(x)
    };
    let assert_near = |found: &[f32], due: &[f32]| {
        assert!(found.iter().zip(due).all(|(a, b)| (a - b).abs() < 6e-5), "{found:?}, not {due:?}");
    };
    let x = vec![1.0, 2.0, 3.0, 4.0];
    assert_near(&turned(Pairing::Interleaved, 1, x.clone())?, &[-1.1426, 1.9221, 2.9599, 4.0298]);
    assert_near(&turned(Pairing::Halves, 1, x)?, &[-1.9841, 1.9599, 2.4624, 4.0198]);
    assert_near(
        &turned(Pairing::Interleaved, 1_000_003, [1.0, 0.0].repeat(64))?[2..4],
        &[0.86415, -0.50324],
    );

    let (mut huge, rotation) =
        ([1e20f32, -1e20], Rotation::new(Pairing::Halves, [0.0; 0].view([1, 0, 2])?, &[0]));
    Rope::run(
        RopeArgs::in_place(rotation, huge.view_mut([1, 1, 2])?).norm(&[1.0; 2], &[1.0; 2], 1e-6),
    )?;
    assert_near(&huge, &[1.0, -1.0]);
    Ok(())
}

#[test]
fn an_append_in_fp8_saturates_and_the_last_token_of_a_slot_wins_across_launches() -> Result<()> {
    let tokens = 2100;
    let slots =
        Vec::from_iter((0..tokens as i32).map(|token| if token % 1000 == 50 { 5 } else { -1 }));
    let (x, positions) =
        (Vec::from_iter((0..tokens).map(|token| token as f32 - 2000.0)), vec![0; tokens]);
    let (x, untouched) = (x.view([tokens, 1, 1])?, e4m3::from_f32(7.0));
    let (mut out, mut cache) = (vec![0.0; tokens], [[untouched; 8]; 2]);
    let rotation = Rotation::new(Pairing::Halves, [0.0; 0].view([1, 0, 2])?, &positions[..]);
    let parts = cache.each_mut().map(|part| part.view_mut([2, 1, 4, 1]).unwrap());
    let args = RopeArgs::new(rotation, x, out.view_mut([tokens, 1, 1])?);
    Rope::run(args.append_fp8([x, x], &slots[..], parts, [25.0, 0.01]))?;
    let due = [2.0, 448.0].map(|code| {
        std::array::from_fn(|slot| if slot == 5 { e4m3::from_f32(code) } else { untouched })
    });
    assert_eq!(cache, due);
    Ok(())
}

#[test]
fn mismatches_are_refused_with_the_shapes() -> Result<()> {
    let (zeros, mut q, mut cache) = ([0.0f32; 8], [0.0f32; 4], [[0.0f32; 8]; 2]);
    let rotation = |pairs: usize| {
        Ok(Rotation::new(Pairing::Halves, zeros[..2 * pairs].view([1, pairs, 2])?, &[0]))
    };
    let refused = Rope::run(RopeArgs::in_place(rotation(3)?, q.view_mut([1, 1, 4])?));
    assert_says(refused, &["`table` is [1, 3, 2]", "up to 2 pairs"]);
    assert_says(
        Rope::run(RopeArgs::in_place(rotation(1)?, q.view_mut([2, 1, 2])?)),
        &["`positions` has 1"],
    );
    let parts = cache.each_mut().map(|part| part.view_mut([1, 2, 1, 4]).unwrap());
    let args = RopeArgs::in_place(rotation(2)?, q.view_mut([1, 1, 4])?);
    assert_says(
        Rope::run(args.append([zeros[..4].view([1, 1, 4])?; 2], &[0], parts)),
        &["`cache` is [1, 2, 1, 4]"],
    );
    Ok(())
}
