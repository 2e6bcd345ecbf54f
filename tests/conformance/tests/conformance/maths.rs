use conformance_tests::Group;

use crate::probe::{Outcome, Probe, Value};

const Y: f64 = 1.75;
const INFINITY: f64 = f64::INFINITY;
/// All are floats too.
const ARGUMENTS: [f64; 16] = [
    0.0,
    -0.0,
    0.0078125,
    0.5,
    -0.75,
    1.0,
    -1.5,
    2.5,
    3.0,
    -7.25,
    9.0,
    20.125,
    1e5,
    INFINITY,
    -INFINITY,
    f64::NAN,
];

type Function = (&'static str, fn(f64) -> f64);

const EXACT: [Function; 14] = [
    ("fabs", f64::abs),
    ("abs(x)", f64::abs),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("trunc", f64::trunc),
    ("round", f64::round),
    ("rint", f64::round_ties_even),
    ("sqrt", f64::sqrt),
    ("fmin", |x| x.min(Y)),
    ("fmax", |x| x.max(Y)),
    ("fmod", |x| x % Y),
    ("copysign", |x| x.copysign(Y)),
    ("fma(x, y, -y)", |x| x.mul_add(Y, -Y)),
    ("ldexp(x, 3)", |x| x * 8.0),
];

const APPROXIMATE: [Function; 27] = [
    ("rsqrt", |x| 1.0 / x.sqrt()),
    ("cbrt", libm::cbrt),
    ("exp", libm::exp),
    ("exp2", libm::exp2),
    ("expm1", libm::expm1),
    ("log", libm::log),
    ("log2", libm::log2),
    ("log10", libm::log10),
    ("log1p", libm::log1p),
    ("sin", libm::sin),
    ("cos", libm::cos),
    ("tan", libm::tan),
    ("asin", libm::asin),
    ("acos", libm::acos),
    ("atan", libm::atan),
    ("sinh", libm::sinh),
    ("cosh", libm::cosh),
    ("tanh", libm::tanh),
    ("asinh", libm::asinh),
    ("acosh", |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("atanh", libm::atanh),
    ("erf", libm::erf),
    ("erfc", libm::erfc),
    ("tgamma", libm::tgamma),
    ("pow", |x| libm::pow(x, Y)),
    ("atan2", |x| libm::atan2(x, Y)),
    ("hypot", |x| libm::hypot(x, Y)),
];

fn expect_near(
    out: &mut Outcome,
    name: &str,
    expected: impl Fn(usize) -> f64,
    error: impl Fn(f64) -> f64,
) {
    for (id, found) in out.values::<f64>(name).into_iter().enumerate() {
        let (expected, device) = (expected(id), &out.device);
        let is_near = expected.is_normal() && (found - expected).abs() <= error(expected.abs());
        assert!(
            is_near || found.is(expected),
            "on {device}, `{name}` is {found:e} in thread {id}, not {expected:e}"
        );
    }
}

fn usual_maths(group: Group, narrow: fn(f64) -> f64, epsilon: f64) {
    let probe = Probe { slots: 56, ..Probe::over(group, ARGUMENTS.map(f64::to_bits).into()) };
    let x = |id: usize| f64::from_bits(probe.inputs[id]);
    probe.check(|out| {
        for (name, function) in EXACT {
            out.expect(name, |id| narrow(function(x(id))));
        }
        for (name, function) in APPROXIMATE {
            // The vendors' bounds, in units of the last place, plus the reference's own.
            let places = if matches!(name, "erfc" | "tgamma" | "pow") { 18.0 } else { 6.0 };
            expect_near(out, name, |id| narrow(function(x(id))), |size| places * epsilon * size);
        }
        out.expect("bool(isnan(x))", |id| x(id).is_nan());
        out.expect("bool(isinf(x))", |id| x(id).is_infinite());
        out.expect("bool(isfinite(x))", |id| x(id).is_finite());
        out.expect("bool(signbit(x))", |id| x(id).is_sign_negative());
        out.expect("x == INFINITY", |id| x(id) == INFINITY);
        out.expect("x > FLT_MAX", |id| x(id) == INFINITY);
    });
}

#[test]
fn the_usual_maths_in_float() {
    usual_maths(Group::MathsF32, |value| (value as f32).into(), f32::EPSILON.into());
}

#[test]
fn the_usual_maths_in_double() {
    usual_maths(Group::MathsF64, |value| value, f64::EPSILON);
}

#[test]
fn the_fast_forms_are_near() {
    let x = |id: usize| (2 * id + 1) as f64 / 42.0;
    let functions: [Function; 8] = [
        ("__expf(x)", f64::exp),
        ("__logf(x)", f64::ln),
        ("__log2f(x)", f64::log2),
        ("__powf(x, 1.75f)", |x| x.powf(Y)),
        ("__sinf(x)", f64::sin),
        ("__cosf(x)", f64::cos),
        ("__fdividef(3.0f, x)", |x| 3.0 / x),
        ("__saturatef(x - 1)", |x| (x - 1.0).clamp(0.0, 1.0)),
    ];
    Probe::over(Group::FastMaths, (0..64).map(|id| x(id).to_bits()).collect()).check(|out| {
        for (name, function) in functions {
            expect_near(out, name, |id| function(x(id)), |size| 4e-6 * size.max(1.0));
        }
    });
}
