//! `Compare` and `Where`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

fn compares<T: Storage>(property: Property) {
    use Comparison::*;
    let comparisons = proptest::sample::select(&[Eq, Ne, Lt, Le, Gt, Ge][..]);
    property.check((comparisons, shapes(0..=4, 300), 0..3), |case, (comparison, shape, scalar)| {
        let values = || Values::<T>::integers(0..=1).with(special_values());
        let (a, b) = (
            case.input("a", strided(&shape), values()),
            case.input("b", strided(&shape), values()),
        );
        let one = case.array([], values())[[]];
        let c = case.output::<bool>("c", strided(&shape), |at| {
            let (a, b) =
                (if scalar == 0 { one } else { a[at] }, if scalar == 1 { one } else { b[at] });
            [a == b, a != b, a < b, a <= b, a > b, a >= b][comparison as usize]
        });
        case.launch::<Compare<T>>(|on| {
            let [a, b] = [(0, &a), (1, &b)].map(|(place, it)| {
                if scalar == place { Operand::Scalar(one) } else { on.view(it).into() }
            });
            CompareArgs::new(comparison, a, b, on.view_mut(&c))
        })
    });
}

for_types!(comparisons_are_rusts: f32 f64 f16 bf16 i8 u8 i32 u32 i64 u64 bool);
fn comparisons_are_rusts<T: Storage>() {
    compares::<T>(Property::new().cases(24));
}

for_types!(sanitized_where_keeps_the_bits: bool bf16 f32 i64);
fn sanitized_where_keeps_the_bits<T: Storage>() {
    compares::<T>(briefly());
    briefly().check(
        (non_empty_shapes(1..=4, 600), proptest::bool::ANY),
        |case, (shape, is_scalar)| {
            let condition =
                case.input::<bool>("condition", strided(&shape[shape.len() - 1..]), Values::any());
            let (old, b) = (
                case.array::<T>(&shape, Values::any()),
                case.input::<T>("b", strided(&shape), Values::any()),
            );
            let a = case.in_place("a", strided(&shape), &old, |at| {
                let other = if is_scalar { b.as_slice()[0] } else { b[at] };
                Expected::bits(if condition[&at[at.len() - 1..]] { old[at] } else { other })
            });
            case.launch::<Where<T>>(|on| {
                let other =
                    if is_scalar { Operand::Scalar(b.as_slice()[0]) } else { on.view(&b).into() };
                WhereArgs::in_place(on.view(&condition), on.view_mut(&a), other)
            })
        },
    );
}

#[test]
fn two_scalars_and_refusals() -> Result<()> {
    let mut c = [0; 3];
    Where::run(WhereArgs::new(&[true, false, true], 1, -1, &mut c))?;
    assert_eq!(c, [1, -1, 1]);
    assert_says(Where::run(WhereArgs::new(&[true; 2], 1, -1, &mut c)), &["`condition` is 2"]);
    let refused = Compare::run(CompareArgs::new(Comparison::Eq, 1, &[1, 2], &mut [false; 3]));
    assert_says(refused, &["Compare<i32>: `b` is 2, which does not broadcast"]);
    Ok(())
}
