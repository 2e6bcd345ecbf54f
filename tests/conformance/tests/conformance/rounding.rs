//! What CUDA's conversions must give.

use crate::probe::Outcome;

pub const MODES: [&str; 4] = ["rn", "rz", "ru", "rd"];

/// Of the two values around `x`. `nearest` is one of them.
pub fn directed(mode: &str, is_negative: bool, [below, nearest, above]: [f64; 3]) -> f64 {
    match mode {
        "rn" => nearest,
        "ru" => above,
        "rz" if is_negative => above,
        _ => below,
    }
}

/// Each of `{from}2int_rn` and its kin, for the integers named.
pub fn expect_integers(out: &mut Outcome, from: &str, names: &[&str], x: impl Fn(usize) -> f64) {
    for (mode, &name) in MODES.iter().flat_map(|mode| names.iter().map(move |name| (mode, name))) {
        let whole = |id| {
            let x = x(id);
            directed(mode, x < 0.0, [x.floor(), x.round_ties_even(), x.ceil()])
        };
        // A NaN gives the sign bit where either side has 64 bits, and else zero.
        let is_sign = |id| x(id).is_nan() && (from == "__double" || name.ends_with("ll"));
        let key = format!("{from}2{name}_{mode}");
        match name {
            "short" => out.expect(&key, |id| whole(id) as i16),
            "ushort" => out.expect(&key, |id| whole(id) as u16),
            "int" => out.expect(&key, |id| if is_sign(id) { i32::MIN } else { whole(id) as i32 }),
            "uint" => out.expect(&key, |id| if is_sign(id) { 1 << 31 } else { whole(id) as u32 }),
            "ll" => out.expect(&key, |id| if is_sign(id) { i64::MIN } else { whole(id) as i64 }),
            _ => out.expect(&key, |id| if is_sign(id) { 1 << 63 } else { whole(id) as u64 }),
        }
    }
}

/// A small format, as its sizes in order. The last stands for infinity.
pub struct Format(Vec<f64>);

impl Format {
    pub fn new(finite: u16, value: impl Fn(u16) -> f64) -> Self {
        let past = 2.0 * value(finite - 1) - value(finite - 2);
        Self((0..finite).map(value).chain([past]).collect())
    }

    pub fn round(&self, mode: &str, x: f64) -> f64 {
        if !x.is_finite() {
            return x;
        }
        let (sizes, last) = (&self.0, self.0.len() - 1);
        let low = (sizes.partition_point(|&size| size <= x.abs()) - 1).min(last - 1);
        let high = low + usize::from(sizes[low] != x.abs());
        let middle = (sizes[low] + sizes[high]) / 2.0;
        let is_lower = x.abs() < middle || x.abs() == middle && low % 2 == 0;
        let value = |at| if at == last { f64::INFINITY } else { sizes[at] }.copysign(x);
        let (below, above) = if x < 0.0 { (high, low) } else { (low, high) };
        directed(mode, x < 0.0, [below, if is_lower { low } else { high }, above].map(value))
    }
}
