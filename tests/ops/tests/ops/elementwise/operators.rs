//! `Binary` with a scalar, and with the operators that only `lines` has.

use tilekit::ops::Operator::*;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// Every pair of `values` at once, and then one of them as a scalar on either side.
fn on_all_pairs<T: Storage>(
    operator: Operator,
    values: &[T],
    reference: impl Fn(T, T) -> Expected<T>,
) {
    let (len, scalar) = (values.len(), values[operator as usize % values.len()]);
    in_turn(with_any_variants(), &[None, Some(true), Some(false)], |case, &scalar_first| {
        let a = case.input("a", strided([len, 1]), Values::given(values));
        let b = case.input("b", strided([len]), Values::given(values));
        let c = case.output::<T>(
            "c",
            strided([if scalar_first.is_some() { 1 } else { len }, len]),
            |at| match scalar_first {
                None => reference(values[at[0]], values[at[1]]),
                Some(true) => reference(scalar, values[at[1]]),
                Some(false) => reference(values[at[1]], scalar),
            },
        );
        case.launch::<Binary<T>>(|on| {
            let (a, b) = match scalar_first {
                None => (Operand::View(on.view(&a)), Operand::View(on.view(&b))),
                Some(true) => (Operand::Scalar(scalar), on.view(&b).into()),
                Some(false) => (on.view(&b).into(), Operand::Scalar(scalar)),
            };
            BinaryArgs::new(operator, a, b, on.view_mut(&c))
        })
    });
}

fn of_integers<T: Element>(operator: Operator, a: i128, b: i128) -> i128 {
    let floor = || a / b - i128::from(a % b != 0 && (a < 0) != (b < 0));
    let count = u32::try_from(b).ok().filter(|&count| count < 8 * size_of::<T>() as u32);
    match operator {
        Sub => a - b,
        Div | FloorDiv | Rem | FloorRem if b == 0 => 0,
        Div => a / b,
        FloorDiv => floor(),
        Rem => a % b,
        FloorRem => a - floor() * b,
        Pow if b < 0 => i128::from(a.abs() == 1) * if b % 2 == 0 { 1 } else { a },
        Pow => (0..64).rev().fold(1i128, |power, bit| {
            power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })
        }),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => count.map_or(0, |count| a << count),
        _ => a >> count.unwrap_or(127),
    }
}

for_types!(integers_are_defined_everywhere: i8 u8 i32 u32 i64 u64);
fn integers_are_defined_everywhere<T: Element>() {
    let width = 8 * size_of::<T>() as i128;
    let values = Vec::from_iter(
        [2, 3, 7, -2, -7, 100, width - 1, width]
            .map(wrapped)
            .into_iter()
            .chain(special_values::<T>()),
    );
    for operator in [Sub, Div, FloorDiv, Rem, FloorRem, Pow, And, Or, Xor, ShiftLeft, ShiftRight] {
        on_all_pairs(operator, &values, |a, b| {
            wrapped::<T>(of_integers::<T>(operator, a.to_i128().unwrap(), b.to_i128().unwrap()))
                .into()
        });
    }
}

for_types!(floats_follow_python: f32 f64 f16 bf16);
fn floats_follow_python<T: Float>() {
    let values =
        [0.0, -0.0, 1.0, -1.0, 0.1, 2.5, -3.0, 7.0, f64::INFINITY, f64::NAN].map(float::<T>);
    for operator in [Div, FloorDiv, Rem, FloorRem, Pow, Atan2] {
        on_all_pairs(operator, &values, |a, b| {
            let (a, b) = (wide(a), wide(b));
            let is_past = a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
            let value = match operator {
                FloorDiv if b != 0.0 => ((a - a % b) / b).round() - f64::from(is_past),
                Div | FloorDiv => a / b,
                FloorRem if is_past => a % b + b,
                Rem | FloorRem => a % b,
                Pow => a.powf(b),
                _ => a.atan2(b),
            };
            Real::from(value).apply(|x| x, 4.0).into()
        });
    }
}

#[test]
fn a_floor_is_of_the_exact_quotient() -> Result<()> {
    let mut a = [1.0f32, -0.0, -1.0];
    Binary::run(BinaryArgs::in_place(FloorDiv, &mut a, 0.1))?;
    assert_eq!(a.map(f32::to_bits), [9.0f32, -0.0, -10.0].map(f32::to_bits));
    Ok(())
}

#[test]
fn sanitized_logic_and_a_scalar() {
    on_all_pairs(And, &[false, true], |a, b| (a & b).into());
    on_all_pairs(Or, &[false, true], |a, b| (a | b).into());
    on_all_pairs(Xor, &[false, true], |a, b| (a ^ b).into());
    with_any_variants().cases(8).check(tile_shapes(), |case, shape| {
        let old = case.array::<f32>(&shape, Values::any());
        let a = case.in_place("a", strided(&shape), &old, |at| old[at] * 3.0);
        case.launch::<Binary<f32>>(|on| BinaryArgs::in_place(Mul, on.view_mut(&a), 3.0))
    });
}
