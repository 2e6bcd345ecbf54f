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

/// What a type holds, and what it makes of that.
trait Convertible: Storage {
    fn value(self) -> Result<i128, f64>;
    fn of(value: Result<i128, f64>) -> Self;
}

macro_rules! convertible {
    ($($type:ty),*: |$it:ident| $value:expr, |$whole:ident| $of_whole:expr, |$real:ident| $of_real:expr) => {$(
        impl Convertible for $type {
            fn value(self) -> Result<i128, f64> {
                let $it = self;
                $value
            }

            fn of(value: Result<i128, f64>) -> Self {
                value.map_or_else(|$real| $of_real, |$whole| $of_whole)
            }
        }
    )*};
}

convertible!(bool: |it| Ok(it.into()), |whole| whole != 0, |real| real != 0.0);
convertible!(i8, i16, i32, i64, u8, u16, u32, u64: |it| Ok(it.into()), |whole| whole as Self, |real| real as Self);
convertible!(f32, f64: |it| Err(wide(it)), |whole| whole as Self, |real| real as Self);
convertible!(f16, bf16: |it| Err(wide(it)), |whole| Self::nearest(sticky(whole)), |real| Self::nearest(real));

/// An `f64` that a narrower type rounds as it would the integer.
fn sticky(whole: i128) -> f64 {
    let rest = whole.abs() % 4096;
    (if whole.abs() < 1 << 53 || rest == 0 {
        whole
    } else {
        whole.signum() * (whole.abs() - rest + 2048)
    }) as f64
}

for_types!(to_every_type: bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64);
fn to_every_type<T: Convertible>() {
    fn pair<T: Convertible, O: Convertible>() {
        with_any_variants().example(|case| {
            let specials = special_values::<T>();
            let drawn = case.array::<T>([90], Values::any());
            let values = [&specials, drawn.as_slice()].concat();
            let x = case.input::<T>("x", packed([values.len()]), Values::given(values));
            let y = case.output::<O>("y", packed(x.shape()), |at| O::of(x[at].value()));
            case.submit(|stream, on| {
                Cast::launch(stream, CastArgs::new(on.view(&x), on.view_mut(&y)))
            })
        });
    }
    macro_rules! pairs {
        ($($to:ty),*) => {$(pair::<T, $to>();)*};
    }
    pairs!(bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64);
}

#[test]
fn sanitized_a_rare_pair_takes_any_strides() {
    converts::<u8, i64>(i64::from);
}
