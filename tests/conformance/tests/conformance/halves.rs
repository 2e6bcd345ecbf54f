use conformance_tests::Group;
use half::{bf16, f16};

use crate::probe::{Outcome, Probe, Value, scrambled};
use crate::rounding::{Format, MODES, expect_integers};

/// One of CUDA's 16-bit floats, and the operands `a`, `b` and `c` of each thread.
struct Halves<'a> {
    name: &'a str,
    format: Format,
    value: fn(u16) -> f64,
    inputs: &'a [u64],
}

impl Halves<'_> {
    fn operands(&self, id: usize) -> [f64; 3] {
        [0, 16, 32].map(|shift| (self.value)((self.inputs[id] >> shift) as u16))
    }

    /// A pair's `y` has the same operands, and its `x` has `b`, `c` and `a`.
    fn each(
        &self,
        out: &mut Outcome,
        one: &str,
        two: &str,
        ulps: f64,
        op: impl Fn(f64, f64, f64) -> f64,
    ) {
        for (key, turn) in [(one.into(), 0), (format!("{two}.y"), 0), (format!("{two}.x"), 1)] {
            let found = match one.strip_prefix("__h").is_some_and(is_test) && key == one {
                true => out.values::<u8>(&key).into_iter().map(f64::from).collect(),
                false => out.values::<f64>(&key),
            };
            for (id, found) in found.into_iter().enumerate() {
                let [a, b, c] = [0, 1, 2].map(|at| self.operands(id)[(at + turn) % 3]);
                let exact = op(a, b, c);
                let [low, nearest, high] =
                    ["rd", "rn", "ru"].map(|mode| self.format.round(mode, exact));
                let is_near = ulps > 0.0
                    && (found == nearest || (found - exact).abs() <= ulps * (high - low));
                assert!(
                    found.is(nearest) || is_near,
                    "on {}, {key} of {a}, {b}, {c} is {found}, not {nearest}",
                    out.device
                );
            }
        }
    }

    fn arithmetic(&self, out: &mut Outcome) {
        let saturated = |x: f64| if x > 0.0 { x.min(1.0) } else { 0.0 };
        for (name, op) in [
            ("__hadd", (|a, b| a + b) as fn(f64, f64) -> f64),
            ("__hsub", |a, b| a - b),
            ("__hmul", |a, b| a * b),
        ] {
            for suffix in ["", "_rn", "_sat"] {
                self.each(
                    out,
                    &format!("{name}{suffix}"),
                    &format!("{name}2{suffix}"),
                    0.0,
                    |a, b, _| {
                        if suffix == "_sat" { saturated(op(a, b)) } else { op(a, b) }
                    },
                );
            }
        }
        self.each(out, "__hdiv", "__h2div", 0.0, |a, b, _| a / b);
        self.each(out, "__hfma", "__hfma2", 0.0, f64::mul_add);
        self.each(out, "__hfma_sat", "__hfma2_sat", 0.0, |a, b, c| saturated(a.mul_add(b, c)));
        self.each(out, "__hfma_relu", "__hfma2_relu", 0.0, |a, b, c| {
            if a.mul_add(b, c) <= 0.0 { 0.0 } else { a.mul_add(b, c) }
        });
        let greater = |a: f64, b: f64| {
            if a == b && a.is_sign_negative() {
                b
            } else if a == b {
                a
            } else {
                a.max(b)
            }
        };
        for (name, sign) in [("__hmax", 1.0), ("__hmin", -1.0)] {
            let op = |a: f64, b: f64| sign * greater(sign * a, sign * b);
            self.each(out, name, &format!("{name}2"), 0.0, |a, b, _| op(a, b));
            self.each(out, &format!("{name}_nan"), &format!("{name}2_nan"), 0.0, |a, b, _| {
                if a.is_nan() || b.is_nan() { f64::NAN } else { op(a, b) }
            });
        }
        self.each(out, "__hneg", "__hneg2", 0.0, |a, _, _| -a);
        self.each(out, "__habs", "__habs2", 0.0, |a, _, _| a.abs());
        let mut maths = |name, ulps, op: fn(f64) -> f64| {
            self.each(out, &format!("h{name}"), &format!("h2{name}"), ulps, |a, _, _| op(a))
        };
        maths("rint", 0.0, f64::round_ties_even);
        maths("trunc", 0.0, f64::trunc);
        maths("ceil", 0.0, f64::ceil);
        maths("floor", 0.0, f64::floor);
        maths("rcp", 1.0, f64::recip);
        maths("sqrt", 1.0, f64::sqrt);
        maths("rsqrt", 1.0, |a| a.sqrt().recip());
        maths("exp", 1.0, f64::exp);
        maths("exp2", 1.0, f64::exp2);
        maths("exp10", 1.0, libm::exp10);
        maths("log", 1.0, f64::ln);
        maths("log2", 1.0, f64::log2);
        maths("log10", 1.0, f64::log10);
        maths("sin", 1.0, f64::sin);
        maths("cos", 1.0, f64::cos);
        let (a, b) = (|id| self.operands(id)[0], |id| self.operands(id)[1]);
        out.expect("a + b", |id| self.format.round("rn", a(id) + b(id)));
        out.expect("(ba * cb).y", |id| self.format.round("rn", a(id) * b(id)));
        out.expect("next", |id| self.format.round("rn", a(id) + 1.0));
        out.expect("-a", |id| -a(id));
    }

    fn comparisons(&self, out: &mut Outcome) {
        for (name, holds) in TESTS {
            for (suffix, of_nan) in [("", false), ("u", true)] {
                let holds =
                    |a: f64, b: f64| if a.is_nan() || b.is_nan() { of_nan } else { holds(&a, &b) };
                self.each(
                    out,
                    &format!("__h{name}{suffix}"),
                    &format!("__h{name}{suffix}2"),
                    0.0,
                    |a, b, _| holds(a, b).into(),
                );
                out.expect(&format!("__hb{name}{suffix}2"), |id| {
                    self.operands(id).windows(2).all(|it| holds(it[0], it[1]))
                });
            }
        }
        self.each(out, "__hisnan", "__hisnan2", 0.0, |a, _, _| a.is_nan().into());
        let a = |id| self.operands(id)[0];
        out.expect("__hisinf", |id| if a(id).is_infinite() { a(id).signum() as i32 } else { 0 });
        out.expect("a != b", |id| a(id) != self.operands(id)[1]);
        out.expect("ba < cb", |id| self.operands(id).windows(2).all(|it| it[0] < it[1]));
    }

    fn conversions(&self, out: &mut Outcome) {
        let name = self.name;
        let [a, b, c] = [0, 1, 2].map(|at| move |id| self.operands(id)[at]);
        let x = |id| f64::from(a(id) as f32 * 1.001);
        let nearest = |id| self.format.round("rn", x(id));
        let whole = |id: usize| {
            self.inputs[id].wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 >> (24 + id % 32)
        };
        type Of<'a> = &'a dyn Fn(usize) -> f64;
        let sources: [(_, Of); 7] = [
            ("float", &x),
            ("short", &|id| (whole(id) as i16).into()),
            ("ushort", &|id| (whole(id) as u16).into()),
            ("int", &|id| (whole(id) as i32).into()),
            ("uint", &|id| (whole(id) as u32).into()),
            ("ll", &|id| whole(id) as f64),
            ("ull", &|id| (whole(id) & 0xff_ffff_ffff) as f64),
        ];
        for (from, exact) in sources {
            for mode in MODES {
                out.expect(&format!("__{from}2{name}_{mode}"), |id| {
                    self.format.round(mode, exact(id))
                });
            }
        }
        expect_integers(
            out,
            &format!("__{name}"),
            &["short", "ushort", "int", "uint", "ll", "ull"],
            a,
        );
        out.expect(&format!("__{name}_as_ushort"), |id| (self.inputs[id] >> 16) as u16);
        let singles: [(_, Of); 7] = [
            ("__float2#", &nearest),
            ("__double2#", &nearest),
            ("__low2#", &b),
            ("__high2#", &a),
            ("__low2float", &b),
            ("__high2float", &a),
            ("__shfl_xor_sync", &|id| a(id ^ 1)),
        ];
        singles.into_iter().for_each(|(key, value)| out.expect(&key.replace('#', name), value));
        let wave = out.wave;
        let pairs: [(_, Of, Of); 11] = [
            ("__#2#2", &a, &a),
            ("__low2#2", &b, &b),
            ("__high2#2", &a, &a),
            ("__lows2#2", &b, &c),
            ("__highs2#2", &a, &b),
            ("__lowhigh2highlow", &a, &b),
            ("__#22float2", &b, &a),
            ("__float2#2_rn", &nearest, &nearest),
            ("__floats2#2_rn", &|_| 1.5, &nearest),
            ("__float22#2_rn", &|_| 1.5, &nearest),
            ("__shfl_sync", &|id| b(id / wave * wave), &|id| a(id / wave * wave)),
        ];
        for (key, x, y) in pairs {
            out.expect(&format!("{}.x", key.replace('#', name)), x);
            out.expect(&format!("{}.y", key.replace('#', name)), y);
        }
    }
}

type Test = fn(&f64, &f64) -> bool;
const TESTS: [(&str, Test); 6] = [
    ("eq", f64::eq),
    ("ne", f64::ne),
    ("lt", f64::lt),
    ("le", f64::le),
    ("gt", f64::gt),
    ("ge", f64::ge),
];

fn is_test(name: &str) -> bool {
    name == "isnan" || TESTS.iter().any(|test| test.0 == name.trim_end_matches('u'))
}

fn check(group: Group, name: &str, bits: fn(f32) -> u16, value: fn(u16) -> f64) {
    let edges = [0.0, -0.0, 1.0, -2.5, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 3e-6];
    let of_edges = (0..64).map(|at| [edges[at % 8], edges[at / 8], edges[at % 7]]);
    let random = |seed| (scrambled(seed) as i32 >> (seed % 7)) as f32 / 2e8;
    let operands = of_edges.chain((0..64).map(|at| [0, 1, 2].map(|it| random(3 * at + it))));
    let inputs = operands.map(|it| it.iter().rfold(0, |all, &x| all << 16 | u64::from(bits(x))));
    let probe = Probe { slots: 300, ..Probe::over(group, inputs.collect()) };
    let halves = Halves {
        name,
        format: Format::new(bits(f32::INFINITY), value),
        value,
        inputs: &probe.inputs,
    };
    probe.check(|out| {
        halves.arithmetic(out);
        halves.comparisons(out);
        halves.conversions(out);
        let sums = bytemuck::cast::<_, [u16; 4]>(out.cells[0]).map(value);
        assert_eq!(sums, [32.0, 64.0, 192.0, -64.0], "on {}", out.device);
    });
}

#[test]
fn cudas_half_computes_compares_and_converts() {
    check(Group::Half, "half", |x| f16::from_f32(x).to_bits(), |bits| f16::from_bits(bits).into());
}

#[test]
fn cudas_bfloat16_computes_compares_and_converts() {
    check(
        Group::Bfloat16,
        "bfloat16",
        |x| bf16::from_f32(x).to_bits(),
        |bits| bf16::from_bits(bits).into(),
    );
}

#[test]
fn floats_of_eight_bits_round_to_nearest_and_saturate() {
    let sizes = (0..126).map(|step| {
        f64::from(step % 5 + 16) * 2f64.powi(step / 3 - 23) * f64::from(1 - step % 2 * 2)
    });
    let probe =
        Probe::over(Group::Fp8, sizes.chain([f64::NAN, f64::INFINITY]).map(f64::to_bits).collect());
    probe.check(|out| {
        for (name, finite, steps, least) in [("e4m3", 0x7f, 8, -9), ("e5m2", 0x7c, 4, -16)] {
            let value = |bits: u16| match (i32::from(bits / steps), bits % steps) {
                (0, fraction) => f64::from(fraction) * 2f64.powi(least),
                (exponent, fraction) => {
                    f64::from(fraction + steps) * 2f64.powi(least + exponent - 1)
                }
            };
            let (format, most) = (Format::new(finite, value), value(finite - 1));
            out.expect(&format!("float(__nv_fp8_{name}(x))"), |id| {
                format.round("rn", f64::from_bits(probe.inputs[id])).clamp(-most, most)
            });
        }
    });
}
