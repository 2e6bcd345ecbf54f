//! `Cast`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::exact::Exact;
use crate::harness::*;

fn converts<T: Element, O: Element>(reference: impl Fn(T) -> O) {
    let convert = |case: &mut Case<'_>, from, to| {
        let x = case.input::<T>("x", from, Values::any());
        let y = case.output::<O>("y", to, |at| reference(x[at]));
        case.launch::<Cast<T, O>>(|on| CastArgs::new(on.view(&x), on.view_mut(&y)))
    };
    with_any_variants()
        .cases(6)
        .check(shapes(0..=4, 500), |case, shape| convert(case, strided(&shape), strided(&shape)));
    let shape = [1, 16, 80];
    Property::new()
        .cases(1)
        .check(Just(()), |case, ()| convert(case, transposed(shape), packed(shape).offset(0)));
}

for_types!(between_floats: f32 f64 f16 bf16);
fn between_floats<T: Float>() {
    let wide = |x: T| x.to_f64().unwrap();
    converts::<T, f64>(wide);
    converts::<T, f32>(|x| f32::nearest(wide(x)));
    converts::<T, f16>(|x| f16::nearest(wide(x)));
    converts::<T, bf16>(|x| bf16::nearest(wide(x)));
}

#[test]
fn integers_are_as_in_rust() {
    macro_rules! pairs {
        ($($from:ident $to:ident),*) => {$(converts::<$from, $to>(|x| x as $to);)*};
    }
    pairs!(f32 i32, f32 u32, f32 i64, f32 u8, i32 f32, u32 f32, i64 f32, u8 f32, i32 i64, i64 i32);
}

#[test]
fn sanitized_narrowing_and_widening() {
    converts::<f32, u8>(|x| x as u8);
    converts::<bf16, f64>(f64::from);
}

#[test]
fn a_pair_that_is_not_built_lists_those_that_are() {
    assert_says(Cast::run(CastArgs::new(&[1u8], &mut [0i64])), &["Cast<u8, i64>", "<u8, f32>"]);
}
