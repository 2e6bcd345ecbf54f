//! `Binary`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::{Exact, is_below};
use crate::harness::*;

fn reference<T: Exact>(operator: Operator, a: T, b: T) -> Expected<T> {
    let is_nan = |x: T| x.to_f64().unwrap().is_nan();
    match operator {
        Operator::Add => a.plus(b).into(),
        Operator::Sub => a.minus(b).into(),
        Operator::Mul => a.times(b).into(),
        Operator::Div => (Real::from(a) / b).into(),
        _ if is_nan(a) || is_nan(b) => a.plus(b).into(),
        _ => (if is_below(a, b) == (operator == Operator::Min) { a } else { b }).into(),
    }
}

fn operators<T: Exact>() -> impl Strategy<Value = Operator> {
    use Operator::*;
    proptest::sample::select(&[Add, Sub, Mul, Min, Max, Div][..5 + usize::from(T::IS_FLOAT)])
}

fn combine<T: Exact>(
    case: &mut Case<'_>,
    operator: Operator,
    [a, b, c]: [Placement; 3],
) -> Outcome {
    let (a, b) = (case.input::<T>("a", a, Values::any()), case.input::<T>("b", b, Values::any()));
    let of_b = |at: &[usize]| {
        let own = at[at.len() - b.shape().len()..].iter().zip(b.shape());
        b[Vec::from_iter(own.map(|(&i, &len)| i % len))]
    };
    let c = case.output::<T>("c", c, |at| reference(operator, a[at], of_b(at)));
    case.launch::<Binary<T>>(|on| {
        BinaryArgs::new(operator, on.view(&a), on.view(&b), on.view_mut(&c))
    })
}

for_types!(matches_the_reference);
fn matches_the_reference<T: Exact>() {
    let cases = (operators::<T>(), tile_shapes(), proptest::num::u16::ANY);
    with_any_variants().cases(16).check(cases, |case, (operator, shape, ones)| {
        // `b` lacks some leading axes, and has length 1 along some others.
        let kept = shape.iter().enumerate().skip(usize::from(ones >> 14));
        let of_b =
            Vec::from_iter(kept.map(|(axis, &len)| if ones >> axis & 3 == 0 { 1 } else { len }));
        combine::<T>(case, operator, [strided(&shape), strided(of_b), strided(&shape)])
    });
}

for_types!(sanitized_one_input_is_transposed: f64 f32 bf16 u8);
fn sanitized_one_input_is_transposed<T: Exact>() {
    let shape = [2, 80, 144];
    let placements = [packed(shape).offset(0), transposed(shape), packed(shape).offset(0)];
    Property::new()
        .cases(1)
        .check(operators::<T>(), |case, it| combine::<T>(case, it, placements.clone()));
}

for_types!(sanitized_short_rows_take_a_row_a_column_or_padded_rows: f64 bf16 u8);
fn sanitized_short_rows_take_a_row_a_column_or_padded_rows<T: Exact>() {
    let shape = [3000 / size_of::<T>(), 5];
    let seconds = [packed([5]), packed([shape[0], 1]), packed([1]), packed(shape).strides([7, 1])];
    let property = Property::new()
        .variants_due(|variant, device| variant.name() != "tiles" && device.id != "cpu");
    in_turn(property, &seconds, |case, b| {
        combine::<T>(case, Operator::Add, [packed(shape), b.clone(), packed(shape)])
    });
}

#[test]
fn sanitized_in_place_beside_a_transposed_input_at_an_odd_address() {
    with_any_variants().example(|case| {
        let shape = [1, 70, 203];
        let (old, b) = (
            case.array::<i32>(shape, Values::any()),
            case.input::<i32>("b", transposed(shape), Values::any()),
        );
        let a = case.in_place("a", packed(shape).offset(3), &old, |at| old[at].minus(b[at]));
        case.launch::<Binary<i32>>(|on| {
            BinaryArgs::in_place(Operator::Sub, on.view_mut(&a), on.view(&b))
        })
    });
}

/// A tile's first and last words hold elements that its neighbours write.
#[test]
fn sanitized_in_place_on_short_rows_at_an_odd_address() {
    with_any_variants().example(|case| {
        let old = case.array::<i32>([700, 3], Values::any());
        let b = case.input::<i32>("b", packed([3]), Values::any());
        let a =
            case.in_place("a", packed([700, 3]).offset(1), &old, |at| old[at].minus(b[&at[1..]]));
        case.launch::<Binary<i32>>(|on| {
            BinaryArgs::in_place(Operator::Sub, on.view_mut(&a), on.view(&b))
        })
    });
}

// A thread keeps its pack of the row, which may come first or second, and may run backwards.
for_types!(sanitized_a_short_row_repeats_at_any_address: u8 bf16 f32 i64);
fn sanitized_a_short_row_repeats_at_any_address<T: Exact>() {
    let cases = [(2, 0, 1), (5, 1, -1), (7, 3, 2), (13, 0, 1)];
    in_turn(with_any_variants(), &cases, |case, &(cols, offset, stride)| {
        let shape = [9000 / cols / size_of::<T>(), cols];
        let a = case.input::<T>("a", packed(shape).offset(cols % 4), Values::any());
        let b = case.input::<T>("b", packed([cols]).strides([stride]), Values::any());
        let c = case.output::<T>("c", packed(shape).offset(offset), |at| a[at].plus(b[&at[1..]]));
        case.launch::<Binary<T>>(|on| {
            let [a, b] = if offset == 0 { [&a, &b] } else { [&b, &a] }.map(|it| on.view(it));
            BinaryArgs::new(Operator::Add, a, b, on.view_mut(&c))
        })
    });
}

for_types!(negative_zero_is_below_zero: f32 f64 f16 bf16);
fn negative_zero_is_below_zero<T: Float + Exact>() {
    let (plus, minus) = (T::zero(), T::neg_zero());
    for operator in [Operator::Min, Operator::Max] {
        with_any_variants().example(|case| {
            let a =
                case.input("a", packed([36]), Values::given([minus, plus, minus, plus].repeat(9)));
            let b =
                case.input("b", packed([36]), Values::given([plus, minus, minus, plus].repeat(9)));
            let mixed = if operator == Operator::Min { minus } else { plus };
            let c =
                case.output::<T>("c", packed([36]), |at| [mixed, mixed, minus, plus][at[0] % 4]);
            case.launch::<Binary<T>>(|on| {
                BinaryArgs::new(operator, on.view(&a), on.view(&b), on.view_mut(&c))
            })
        });
    }
}

#[test]
fn in_place() {
    with_any_variants().cases(16).check(tile_shapes(), |case, shape| {
        let (old, b) = (
            case.array::<i32>(&shape, Values::any()),
            case.input::<i32>("b", strided(&shape), Values::any()),
        );
        let a = case.in_place("a", strided(&shape), &old, |at| old[at].minus(b[at]));
        case.launch::<Binary<i32>>(|on| {
            BinaryArgs::in_place(Operator::Sub, on.view_mut(&a), on.view(&b))
        })
    });
}

#[test]
fn refusals() {
    let mut c = [0; 3];
    let refused = Binary::run(BinaryArgs::new(Operator::Add, &[1; 3], &[1; 2], &mut c));
    assert_says(refused, &["Binary<i32>: `b` is 2, which does not broadcast to the output's 3"]);
    assert_says(
        Binary::run(BinaryArgs::new(Operator::Atan2, &[1], &[0], &mut c)),
        &["takes floats and not i32"],
    );
    assert_says(Binary::run(BinaryArgs::in_place(Operator::And, &mut [1.0f32], 1.0)), &["not f32"]);
    assert_says(Binary::run(BinaryArgs::in_place(Operator::Add, &mut [true], true)), &["not bool"]);
}
