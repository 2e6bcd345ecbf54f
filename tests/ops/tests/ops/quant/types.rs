//! `e4m3`, `e5m2` and `i4x2`, on the host and in the ops that move, convert and order them.

use tilekit::i4x2;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// A format as OCP's specification defines it.
#[derive(Clone, Copy)]
struct Format {
    fraction_bits: i32,
    bias: i32,
    greatest: u8,
}

const E4M3: Format = Format { fraction_bits: 3, bias: 7, greatest: 0x7e };
const E5M2: Format = Format { fraction_bits: 2, bias: 15, greatest: 0x7b };

impl Format {
    fn value(self, code: u8) -> f64 {
        let (size, sign) = (code & 0x7f, if code < 0x80 { 1.0 } else { -1.0 });
        if size > self.greatest {
            return if size == 0x7c { sign * f64::INFINITY } else { f64::NAN };
        }
        let (exponent, unit) = (i32::from(size) >> self.fraction_bits, 1 << self.fraction_bits);
        let digits = i32::from(size) % unit + if exponent > 0 { unit } else { 0 };
        sign * f64::from(digits) * 2f64.powi(exponent.max(1) - self.bias - self.fraction_bits)
    }

    /// The nearest finite code, or of two the even one.
    fn code(self, value: f64) -> u8 {
        let sign = if value.is_sign_negative() { 0x80 } else { 0 };
        if !value.is_finite() {
            return if value.is_nan() { 0x7f } else { sign | (self.greatest + 1) };
        }
        let (mut low, size) = (0, value.abs());
        for step in [64, 32, 16, 8, 4, 2, 1] {
            low += if low + step <= self.greatest && self.value(low + step) <= size {
                step
            } else {
                0
            };
        }
        let middle = (self.value(low) + self.value(low + 1)) / 2.0;
        sign | (low
            + u8::from(low < self.greatest && (size > middle || size == middle && low % 2 == 1)))
    }
}

fn converted<T: Storage, O: Storage>(device: &Device, x: &[T]) -> Vec<O> {
    let mut y = vec![O::default(); x.len()];
    Cast::run_on(device, CastArgs::new(x, &mut y)).unwrap();
    y
}

macro_rules! float8_tests {
    ($($type:ident $format:ident),*) => {$(
        mod $type {
            use super::*;
            type Narrow = tilekit::$type;

            #[test]
            fn every_code_has_its_value() {
                let codes = Vec::from_iter((0..=255).map(Narrow::from_bits));
                let same = |found: Vec<f64>, place: &str| {
                    for (code, found) in (0..=255).zip(found) {
                        let due = $format.value(code);
                        let agrees = found.to_bits() == due.to_bits() || found.is_nan() && due.is_nan();
                        assert!(agrees, "{code:#x} is {found}, not {due}, on {place}");
                    }
                };
                same(codes.iter().map(|&it| it.into()).collect(), "the host");
                for device in devices() {
                    let place = &device.info().id;
                    same(converted(device, &codes), place);
                    same(converted::<_, f32>(device, &codes).into_iter().map(wide).collect(), place);
                    same(converted::<_, f16>(device, &codes).into_iter().map(wide).collect(), place);
                    same(converted::<_, bf16>(device, &codes).into_iter().map(wide).collect(), place);
                }
            }

            fn narrows<T: Float>(values: Vec<T>) {
                let due = Vec::from_iter(values.iter().map(|&it| $format.code(wide(it))));
                let host = values.iter().map(|&it| Narrow::from_f64(wide(it))).collect();
                let on_devices = devices().iter().map(|it| (&*it.info().id, converted(it, &values)));
                for (place, found) in on_devices.chain([("the host", host)]) {
                    let wrong = found.iter().zip(&due).position(|(it, &due): (&Narrow, _)| it.to_bits() != due);
                    assert_eq!(wrong.map(|i| (values[i], found[i].to_bits(), due[i])), None, "on {place}");
                }
            }

            #[test]
            fn every_16_bit_float_rounds_to_nearest_and_saturates() {
                narrows(Vec::from_iter((0..=u16::MAX).map(f16::from_bits)));
                narrows(Vec::from_iter((0..=u16::MAX).map(bf16::from_bits)));
            }

            #[test]
            fn sanitized_a_wide_float_beside_a_tie_is_rounded_once() {
                let ties = || (0..$format.greatest).map(|it| ($format.value(it) + $format.value(it + 1)) / 2.0);
                narrows(Vec::from_iter(ties().flat_map(|it| [it.next_down(), it, -it.next_up(), 1e300])));
                let ties = ties().map(|it| it as f32);
                narrows(Vec::from_iter(ties.flat_map(|it| [-it.next_down(), it, it.next_up()])));
            }

            #[test]
            fn they_sort_by_value_and_have_no_arithmetic() {
                let codes = Vec::from_iter((0..=255).map(Narrow::from_bits));
                let mut y = codes.clone();
                Sort::run(SortArgs::new(&codes, &mut y)).unwrap();
                let numbers = y.iter().take_while(|it| !it.to_f32().is_nan());
                assert!(numbers.clone().is_sorted());
                assert_eq!(numbers.count(), codes.iter().filter(|it| !it.to_f32().is_nan()).count());
                let name = stringify!($type);
                assert_says(Binary::run(BinaryArgs::new(Operator::Add, &codes, &codes, &mut y)), &[name]);
                assert_says(Unary::run(UnaryArgs::new(Function::Not, &codes, &mut y)), &[name]);
                assert_says(Reduce::run(ReduceArgs::new(Reduction::Sum, &codes, &mut y[..1])), &[name]);
            }
        }
    )*};
}

float8_tests!(e4m3 E4M3, e5m2 E5M2);

#[test]
fn the_codes_are_ocps_and_not_fnuz() {
    let values = [0x38, 0x7e, 0x7f, 0x80].map(|it| tilekit::e4m3::from_bits(it).to_f32());
    assert_eq!(format!("{values:?}"), "[1.0, 448.0, NaN, -0.0]");
}

#[test]
fn a_pair_of_4_bit_integers_has_the_first_in_its_lower_half() {
    let pair = i4x2::new([-8, 7]).unwrap();
    assert_eq!((pair.get(), bytemuck::cast::<_, u8>(pair)), ([-8, 7], 0x78));
    assert_eq!([i4x2::new([8, 0]), i4x2::new([0, -9])], [None; 2]);
}
