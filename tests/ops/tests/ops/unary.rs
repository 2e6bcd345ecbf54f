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
