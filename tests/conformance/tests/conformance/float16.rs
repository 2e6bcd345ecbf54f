use std::cmp::Ordering;

use conformance_tests::Group;
use half::{bf16, f16};

use crate::probe::{Probe, scrambled};

/// A 16-bit format, known only by what `half` says that each bit pattern means.
struct Format {
    widen: fn(u16) -> f64,
    /// `ties[n]` is half-way from magnitude `n` to the next; the last leads to infinity.
    ties: Vec<f64>,
}

impl Format {
    fn new(widen: fn(u16) -> f64) -> Self {
        let finite: Vec<_> = (0..).map(widen).take_while(|value| value.is_finite()).collect();
        let mut ties: Vec<_> = finite.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
        ties.push(2.0 * finite[finite.len() - 1] - ties[ties.len() - 1]);
        Self { widen, ties }
    }

    /// The nearest value to the magnitude that `compare` places each tie against.
    fn nearest(&self, negative: bool, compare: impl Fn(f64) -> Ordering) -> f64 {
        let magnitude = match self.ties.binary_search_by(|&tie| compare(tie)) {
            Ok(tied) => tied + tied % 2,
            Err(between) => between,
        };
        (self.widen)(magnitude as u16 | u16::from(negative) << 15)
    }

    fn round(&self, value: f64) -> f64 {
        if value.is_nan() {
            return value;
        }
        self.nearest(value.is_sign_negative(), |tie| tie.total_cmp(&value.abs()))
    }

    fn round_integer(&self, value: i128) -> f64 {
        let magnitude = value.unsigned_abs();
        self.nearest(value < 0, |tie| {
            (tie as u128).cmp(&magnitude).then(tie.fract().total_cmp(&0.0))
        })
    }
}

fn widen_f16(bits: u16) -> f64 {
    f16::from_bits(bits).to_f64()
}

fn widen_bf16(bits: u16) -> f64 {
    bf16::from_bits(bits).to_f64()
}

fn every_value(group: Group, format: &Format) {
    let last = format.ties.len() - 1;
    let ties = (0..1 << 15).map(|id| (format.ties[last.min(id)] as f32).to_bits().into());
    let value = |id| (format.widen)(id as u16);
    Probe { slots: 6, ..Probe::over(group, ties.collect()) }.check(|out| {
        out.expect("value", value);
        out.expect("-value", |id| -value(id));
        out.expect("Half(float(value))", value);
        out.expect("Half(__uint_as_float(tie - 1)).bits", |id| id.min(last));
        out.expect("Half(__uint_as_float(tie)).bits", |id| id.min(last).next_multiple_of(2));
        out.expect("Half(-__uint_as_float(tie + 1)).bits", |id| 0x8001 + id.min(last));
    });
}

fn conversions_and_arithmetic(group: Group, format: &Format) {
    // One step off a tie, in a double or an integer, is where rounding twice goes wrong.
    let ties = format.ties.iter().step_by(397).chain(format.ties.last());
    let near_ties =
        ties.flat_map(|&tie| [tie.to_bits(), (-tie).to_bits(), tie as u64, (-tie as i64) as u64]);
    let edges = [0, 1 << 31, 1 << 63, 0x7f80_0000, 0x7ff << 52, 0x7c00_7c00, 0x7f80_7f80];
    let around = near_ties.chain(edges).flat_map(|at| [at.wrapping_sub(1), at, at.wrapping_add(1)]);
    // Operands of like size, so that sums round.
    let alike = (0..256).map(scrambled).map(|bits| bits & !0x7800_7800 | 0x4000_4000);
    let probe = Probe::over(group, around.chain(alike).chain((0..512).map(scrambled)).collect());

    let wide = |id: usize| probe.inputs[id];
    let (round, integer) = (|value| format.round(value), |value| format.round_integer(value));
    let a = |id| (format.widen)(wide(id) as u16);
    let b = |id| (format.widen)((wide(id) >> 16) as u16);
    probe.check(|out| {
        let single = |id| f32::from_bits(wide(id) as u32).into();
        out.expect("Half(__uint_as_float(uint32_t(wide)))", |id| round(single(id)));
        out.expect("Half(__longlong_as_double(wide))", |id| round(f64::from_bits(wide(id))));
        out.expect("Half(int16_t(wide))", |id| integer((wide(id) as i16).into()));
        out.expect("Half(int32_t(wide))", |id| integer((wide(id) as i32).into()));
        out.expect("Half(uint32_t(wide))", |id| integer((wide(id) as u32).into()));
        out.expect("Half(int64_t(wide))", |id| integer((wide(id) as i64).into()));
        out.expect("Half(wide)", |id| integer(wide(id).into()));
        out.expect("Half(wide != 0)", |id| f64::from(wide(id) != 0));
        out.expect("Half(f16::from_bits(uint16_t(wide)))", |id| round(widen_f16(wide(id) as u16)));
        out.expect("Half(bf16::from_bits(uint16_t(wide)))", |id| {
            round(widen_bf16(wide(id) as u16))
        });
        out.expect("a + b", |id| round(a(id) + b(id)));
        out.expect("a - b", |id| round(a(id) - b(id)));
        out.expect("a * b", |id| round(a(id) * b(id)));
        out.expect("a / b", |id| round(a(id) / b(id)));
        out.expect("a * b + a", |id| round(round(a(id) * b(id)) + a(id)));
        out.expect("a * 4.0f", |id| f64::from(a(id) as f32 * 4.0));
        out.expect("a < b", |id| a(id) < b(id));
        out.expect("a >= b", |id| a(id) >= b(id));
        out.expect("a == b", |id| a(id) == b(id));
        out.expect("a != a", |id| a(id).is_nan());
        out.expect("a > 1", |id| a(id) > 1.0);
        out.expect("min(a + a, Half(2))", |id| round(2.0 * a(id)).min(2.0));
        out.expect("max(a + a, Half(2))", |id| round(2.0 * a(id)).max(2.0));
        out.expect("accumulated", |id| round(2.0 * round(a(id) + b(id))));
    });
}

#[test]
fn every_f16_widens_and_every_tie_goes_to_even() {
    every_value(Group::EveryF16, &Format::new(widen_f16));
}

#[test]
fn every_bf16_widens_and_every_tie_goes_to_even() {
    every_value(Group::EveryBf16, &Format::new(widen_bf16));
}

#[test]
fn f16_conversions_and_arithmetic_round_once() {
    conversions_and_arithmetic(Group::F16, &Format::new(widen_f16));
}

#[test]
fn bf16_conversions_and_arithmetic_round_once() {
    conversions_and_arithmetic(Group::Bf16, &Format::new(widen_bf16));
}
