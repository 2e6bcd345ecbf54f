//! `Unary`.

use tilekit::ops::Function::*;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

const FUNCTIONS: [Function; 12] =
    [Neg, Abs, Relu, Sigmoid, Silu, Gelu, GeluTanh, Tanh, Exp, Log, Sqrt, Rsqrt];

fn reference(function: Function, x: Real) -> Real {
    // The exponential is taken in base 2, which rounds its argument.
    let sigmoid = |x: Real| Real::from(1.0) / ((-x * 1.0).exp() + 1.0);
    match function {
        Neg => -x,
        Abs => x.abs(),
        Relu => x.max(0.0),
        Sigmoid => sigmoid(x),
        Silu | Gelu | GeluTanh if x.value() == f64::NEG_INFINITY => Real::default(),
        Silu => x * sigmoid(x),
        Gelu => x * ((x * 0.5f64.sqrt()).apply(libm::erf, 4.0) + 1.0) * 0.5,
        GeluTanh => {
            x * (((x + x * x * x * 0.044715) * (2.0 / std::f64::consts::PI).sqrt()).tanh() + 1.0)
                * 0.5
        }
        Tanh => x.tanh(),
        Exp => x.exp(),
        Log => x.ln(),
        Sqrt => x.sqrt(),
        _ => x.rsqrt(),
    }
}

for_types!(each_function_matches_its_reference: f32 f64 f16 bf16);
fn each_function_matches_its_reference<T: Float>() {
    let ramp = (-400..=400).map(|i| float(f64::from(i) / 19.0));
    let values =
        Vec::from_iter(ramp.chain([T::infinity(), T::neg_infinity(), T::nan(), T::neg_zero()]));
    for function in FUNCTIONS {
        Property::new().example(|case| {
            let x = case.input::<T>("x", strided([values.len()]), Values::given(&values[..]));
            let y =
                case.output::<T>("y", strided([values.len()]), |at| reference(function, x.at(at)));
            case.launch::<Unary<T>>(|on| UnaryArgs::new(function, on.view(&x), on.view_mut(&y)))
        });
    }
}

/// The error is relative, down to the least normal number. It grows with the exponential's argument,
/// which is rounded.
fn tail<T: Float>(function: Function, x: f64) -> Real {
    let in_halves = |top: f64, z: f64| top * (z / 2.0).exp() * (z / 2.0).exp() / (1.0 + z.exp());
    let z = (x + 0.044715 * x.powi(3)) * (8.0 / std::f64::consts::PI).sqrt();
    let (value, argument) = match function {
        Sigmoid => (in_halves(1.0, x), x),
        Silu => (in_halves(x, x), x),
        Gelu => (x / 2.0 * libm::erfc(-x / 2f64.sqrt()), x * x),
        _ => (in_halves(x, z), z),
    };
    let [epsilon, least] = limits::<T::Wide>();
    let shortcut = if size_of::<T>() == 2 && function == Gelu { 5e-5 } else { 0.0 };
    let relative = shortcut + (8.0 + 4.0 * argument.abs()) * epsilon;
    Real::from(value).within((relative * value.abs()).max(least))
}

for_types!(the_activations_keep_their_tails: f32 f64 f16 bf16);
fn the_activations_keep_their_tails<T: Float>() {
    let steps = (16..400).chain(2820..2880).map(|i| f64::from(-i) / 4.0);
    let values = Vec::from_iter(steps.chain([-6e4]).map(float::<T>));
    for function in [Sigmoid, Silu, Gelu, GeluTanh] {
        with_any_variants().example(|case| {
            let x = case.input::<T>("x", packed([values.len()]), Values::given(&values[..]));
            let y = case.output::<T>("y", packed([values.len()]), |at| {
                tail::<T>(function, x.at(at).value())
            });
            case.launch::<Unary<T>>(|on| UnaryArgs::new(function, on.view(&x), on.view_mut(&y)))
        });
    }
}

#[test]
fn sanitized_every_variant_and_in_place() {
    Property::new().cases(1).check(Just([1, 80, 72]), |case, shape| {
        let x = case.input::<f16>("x", transposed(shape), Values::within(-9.0..=9.0));
        let y = case.output::<f16>("y", packed(shape).offset(0), |at| reference(Silu, x.at(at)));
        case.launch::<Unary<f16>>(|on| UnaryArgs::new(Silu, on.view(&x), on.view_mut(&y)))
    });
    with_any_variants().cases(8).check(tile_shapes(), |case, shape| {
        let old = case.array::<f32>(&shape, Values::any());
        let x = case.in_place("x", strided(&shape), &old, |at| -old[at]);
        case.launch::<Unary<f32>>(|on| UnaryArgs::in_place(Neg, on.view_mut(&x)))
    });
}

for_types!(rare_functions_match_their_references: f32 f64 f16 bf16);
fn rare_functions_match_their_references<T: Float>() {
    type Exactly = fn(f64) -> f64;
    let functions: [(Function, Exactly); 22] = [
        (Reciprocal, f64::recip),
        (Sign, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        (Floor, f64::floor),
        (Ceil, f64::ceil),
        (Round, f64::round_ties_even),
        (Trunc, f64::trunc),
        (LeakyRelu, |x| if x > 0.0 { x } else { x / 4.0 }),
        (Softplus, |x| if x > 40.0 { x } else { x.exp().ln_1p() }),
        (Erf, libm::erf),
        (Expm1, f64::exp_m1),
        (Log1p, f64::ln_1p),
        (Sin, f64::sin),
        (Cos, f64::cos),
        (Tan, f64::tan),
        (Asin, f64::asin),
        (Acos, f64::acos),
        (Atan, f64::atan),
        (Sinh, f64::sinh),
        (Cosh, f64::cosh),
        (Asinh, libm::asinh),
        (Acosh, libm::acosh),
        (Atanh, libm::atanh),
    ];
    let ramp = (-40..=40).map(|i| f64::from(i) / 16.0);
    let others = [1e-4, -1e-4, 9.0, -30.0, 6e4, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -0.0];
    let values = Vec::from_iter(ramp.chain(others).map(float::<T>));
    for (function, exactly) in functions {
        with_any_variants().example(|case| {
            let x = case.input::<T>("x", strided([values.len()]), Values::given(&values[..]));
            let y =
                case.output::<T>("y", strided([values.len()]), |at| x.at(at).apply(exactly, 5.0));
            case.launch::<Unary<T>>(|on| {
                UnaryArgs::new(function, on.view(&x), on.view_mut(&y)).slope(0.25)
            })
        });
    }
}

for_types!(sanitized_integers_wrap: i8 u8 i32 u32 i64 u64);
fn sanitized_integers_wrap<T: Element>() {
    in_turn(with_any_variants(), &[Neg, Abs, Relu, Sign, Not, Floor], |case, &function| {
        let x = case.input::<T>("x", strided([70]), Values::any());
        let y = case.output::<T>("y", strided([70]), |at| {
            let x = x[at].to_i128().unwrap();
            wrapped::<T>(match function {
                Neg => -x,
                Abs => x.abs(),
                Relu => x.max(0),
                Sign => x.signum(),
                Not => !x,
                _ => x,
            })
        });
        case.launch::<Unary<T>>(|on| UnaryArgs::new(function, on.view(&x), on.view_mut(&y)))
    });
}

#[test]
fn not_and_refusals() -> Result<()> {
    let mut x = [true, false];
    Unary::run(UnaryArgs::in_place(Not, &mut x))?;
    assert_eq!(x, [false, true]);
    assert_says(Unary::run(UnaryArgs::in_place(Neg, &mut x)), &["takes numbers and not bool"]);
    assert_says(Unary::run(UnaryArgs::in_place(Exp, &mut [1])), &["takes floats and not i32"]);
    assert_says(Unary::run(UnaryArgs::in_place(Not, &mut [1f32])), &["and not f32"]);
    Ok(())
}
