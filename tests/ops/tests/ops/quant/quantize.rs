//! `Quantize` and `Dequantize`.

use tilekit::i4x2;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// A code type's reference.
pub trait Coded: Code {
    const GREATEST: f32;
    const PER_BYTE: usize = 1;

    /// Of one quotient, or two.
    fn encode(quotients: &[f32]) -> Self;
    fn decode(self, i: usize) -> f32;
}

macro_rules! coded_floats {
    ($($type:ident $greatest:literal),*) => {$(
        impl Coded for $type {
            const GREATEST: f32 = $greatest;

            fn encode(quotients: &[f32]) -> Self {
                Self::from_f32(quotients[0].clamp(-$greatest, $greatest))
            }

            fn decode(self, _: usize) -> f32 {
                self.to_f32()
            }
        }
    )*};
}

coded_floats!(e4m3 448.0, e5m2 57344.0);

impl Coded for i8 {
    const GREATEST: f32 = 127.0;

    fn encode(quotients: &[f32]) -> Self {
        quotients[0].round_ties_even() as i8
    }

    fn decode(self, _: usize) -> f32 {
        self.into()
    }
}

impl Coded for i4x2 {
    const GREATEST: f32 = 7.0;
    const PER_BYTE: usize = 2;

    fn encode(quotients: &[f32]) -> Self {
        let each = |i| quotients.get(i).map_or(0, |&it| i8::encode(&[it]).clamp(-8, 7));
        Self::new([0, 1].map(each)).unwrap()
    }

    fn decode(self, i: usize) -> f32 {
        self.get()[i % 2].into()
    }
}

/// The place of an element's scale.
pub fn scale_of(grain: Grain, [row, col]: [usize; 2]) -> [usize; 2] {
    match grain {
        Grain::Tensor => [0, 0],
        Grain::Row => [row, 0],
        Grain::Column => [0, col],
        Grain::Block(down, across) => [row / down, col / across],
    }
}

#[derive(Debug, Clone)]
struct Drawn {
    /// The first two make the rows.
    shape: [usize; 3],
    grain: Grain,
    is_given: bool,
    smooths: bool,
    is_packed: bool,
}

fn draws() -> impl Strategy<Value = Drawn> {
    let blocks = [(1, 128), (1, 32), (128, 128), (3, 5), (2, 24), (1, 512)];
    let grains = [Grain::Tensor, Grain::Row, Grain::Row, Grain::Column].into_iter();
    let grains = Vec::from_iter(grains.chain(blocks.map(|(rows, cols)| Grain::Block(rows, cols))));
    let shapes =
        proptest::prop_oneof![[1..=2usize, 0..=70, 0..=40], [1..=1usize, 1..=5, 250..=2300],];
    (shapes, proptest::sample::select(grains), [proptest::bool::ANY; 3]).prop_map(
        |(shape, grain, [is_given, smooths, is_packed])| Drawn {
            shape,
            grain,
            is_given,
            smooths,
            is_packed,
        },
    )
}

fn quantize<T: Float, Q: Coded>(case: &mut Case<'_>, drawn: &Drawn, values: Values<T>) -> Outcome {
    let Drawn { shape: shape @ [batch, height, cols], grain, is_given, smooths, is_packed } =
        *drawn;
    let place = |shape: &[usize]| if is_packed { packed(shape) } else { strided(shape) };
    let (rows, x) = (batch * height, case.input::<T>("x", place(&shape), values));
    let smooth = case.input::<T>("smooth", packed([cols]), Values::within(0.5..=2.0));
    let value = |row: usize, col: usize| {
        wide(x.as_slice()[row * cols + col]) as f32
            * if smooths { wide(smooth[[col]]) as f32 } else { 1.0 }
    };
    let sides @ [down, across] = grain.shape([rows, cols]);
    let given = case.input::<f32>("given", place(&sides), Values::within(0.001..=0.1));
    let index =
        |row, col| scale_of(grain, [row, col]).into_iter().reduce(|i, j| i * across + j).unwrap();
    let mut scales =
        if is_given { given.as_slice().to_vec() } else { vec![f32::MIN_POSITIVE; down * across] };
    for (row, col) in (0..if is_given { 0 } else { rows * cols }).map(|i| (i / cols, i % cols)) {
        scales[index(row, col)] = scales[index(row, col)].max(value(row, col).abs() / Q::GREATEST);
    }
    let q = case.output::<Q>("q", place(&[batch, height, cols.div_ceil(Q::PER_BYTE)]), |at| {
        let (row, own) =
            (at[0] * height + at[1], at[2] * Q::PER_BYTE..cols.min((at[2] + 1) * Q::PER_BYTE));
        Q::encode(&Vec::from_iter(own.map(|col| value(row, col) / scales[index(row, col)])))
    });
    let found = (!is_given)
        .then(|| case.output::<f32>("scales", place(&sides), |at| scales[at[0] * across + at[1]]));
    case.launch::<Quantize<T, Q>>(|on| {
        let args = match &found {
            Some(found) => {
                QuantizeArgs::new(on.view(&x), on.view_mut(&q), on.view_mut(found), grain)
            }
            None => QuantizeArgs::given(on.view(&x), on.view_mut(&q), on.view(&given), grain),
        };
        if smooths { args.smooth(on.slice(&smooth)) } else { args }
    })
}

fn by_rows(shape: [usize; 3], smooths: bool) -> Drawn {
    Drawn { shape, grain: Grain::Row, is_given: false, smooths, is_packed: true }
}

fn quantizes<T: Float, Q: Coded>(cases: u32) {
    let values = || Values::<T>::within(-30.0..=30.0);
    with_any_variants()
        .cases(cases)
        .check(draws(), |case, drawn| quantize::<T, Q>(case, &drawn, values()));
}

#[test]
fn each_code_is_the_rounded_quotient_at_any_grain() {
    quantizes::<bf16, e4m3>(24);
    quantizes::<f32, e5m2>(8);
    quantizes::<f16, i8>(12);
    quantizes::<f32, i4x2>(12);
}

#[test]
fn sanitized_both_variants_take_rows_of_every_kind() {
    let shapes =
        [[1, 300, 3], [1, 200, 21], [2, 3, 256], [1, 5, 1001], [1, 2, 9000], [1, 1, 70_001]];
    let cases =
        Vec::from_iter(shapes.into_iter().zip(0..).map(|(shape, i)| by_rows(shape, i % 2 == 1)));
    in_turn(Property::new(), &cases, |case, it| {
        quantize::<bf16, e4m3>(case, it, Values::within(-9.0..=9.0))
    });
    quantizes::<f16, i4x2>(4);
}

#[test]
fn a_tensors_greatest_element_is_found_in_its_whole_rows_and_in_the_rest() {
    for place in [5, 3 * 2048 + 7] {
        let values =
            Vec::from_iter((0..3 * 2048 + 9).map(|i| if i == place { -254.0f32 } else { 2.0 }));
        let drawn = Drawn { grain: Grain::Tensor, ..by_rows([1, 1, values.len()], false) };
        with_any_variants()
            .example(|case| quantize::<f32, i8>(case, &drawn, Values::given(values.clone())));
    }
}

#[test]
fn values_saturate_and_scales_have_a_floor() {
    for device in devices() {
        let (mut q, mut scales) = ([e4m3::NAN; 4], [0.0f32; 2]);
        let args = QuantizeArgs::given(
            &[470.0f32, -3e38, f32::INFINITY, f32::NAN],
            &mut q,
            &[0.5],
            Grain::Tensor,
        );
        Quantize::run_on(device, args).unwrap();
        assert_eq!(q.map(e4m3::to_bits), [0x7e, 0xfe, 0x7e, 0x7f], "on {device}");
        let x = [0.0f32, 0.0, 1e-37, -1e-37];
        for grain in [Grain::Row, Grain::Block(1, 2)] {
            let args = QuantizeArgs::new(
                x.view([2, 2]).unwrap(),
                q.view_mut([2, 2]).unwrap(),
                &mut scales,
                grain,
            );
            Quantize::run_on(device, args).unwrap();
            assert_eq!(
                (q.map(f32::from), scales),
                ([0.0, 0.0, 9.0, -9.0], [f32::MIN_POSITIVE; 2]),
                "on {device}"
            );
        }
    }
}

#[test]
fn a_nan_reaches_the_scale_of_its_block_alone() {
    for (device, grain) in devices().iter().flat_map(|it| [(it, Grain::Row), (it, Grain::Column)]) {
        let (x, mut q, mut scales) = ([f32::NAN, 127.0, 127.0, 1.0], [1i8; 4], [0.0f32; 2]);
        let args = QuantizeArgs::new(
            x.view([2, 2]).unwrap(),
            q.view_mut([2, 2]).unwrap(),
            &mut scales,
            grain,
        );
        Quantize::run_on(device, args).unwrap();
        assert!(
            scales[0].is_nan() && scales[1] == 1.0 && [q[0], q[3]] == [0, 1],
            "{scales:?} on {device}"
        );
    }
}

fn dequantizes<Q: Coded, T: Float>() {
    Property::new().cases(6).check(
        draws(),
        |case, Drawn { shape: shape @ [batch, height, cols], grain, .. }| {
            let q = case.input::<Q>(
                "q",
                strided([batch, height, cols.div_ceil(Q::PER_BYTE)]),
                Values::any(),
            );
            let sides = grain.shape([batch * height, cols]);
            let scales = case.input::<f32>("scales", strided(sides), Values::within(-2.0..=2.0));
            let y = case.output::<T>("y", strided(shape), |at| {
                let code = q[[at[0], at[1], at[2] / Q::PER_BYTE]].decode(at[2]);
                T::from(code * scales[scale_of(grain, [at[0] * height + at[1], at[2]])]).unwrap()
            });
            case.launch::<Dequantize<Q, T>>(|on| {
                DequantizeArgs::new(on.view(&q), on.view(&scales), grain, on.view_mut(&y))
            })
        },
    );
}

#[test]
fn sanitized_each_value_is_its_code_times_its_scale() {
    dequantizes::<e4m3, bf16>();
    dequantizes::<e5m2, f32>();
    dequantizes::<i8, f16>();
    dequantizes::<i4x2, f32>();
}

#[test]
fn operands_of_the_wrong_shape_are_refused_with_the_shapes() -> Result<()> {
    let (x, mut q, mut scales) = ([0.0f32; 600], [0i8; 600], [0.0f32; 6]);
    let x = x.view([3, 200])?;
    let args =
        QuantizeArgs::new(x, q.view_mut([3, 200])?, scales.view_mut([2, 3])?, Grain::Block(1, 128));
    assert_says(Quantize::run(args), &["`scales` is [2, 3]", "[3, 200]", "must be [3, 2]"]);
    let args = QuantizeArgs::new(x, q.view_mut([200, 3])?, &mut scales[..3], Grain::Row);
    assert_says(Quantize::run(args), &["`q` is [200, 3]", "must be [3, 200]"]);
    let args = QuantizeArgs::new(x, q.view_mut([3, 200])?, &mut scales, Grain::Block(0, 4));
    assert_says(Quantize::run(args), &["Block(0, 4)", "empty"]);
    let args = QuantizeArgs::new(x, q.view_mut([3, 200])?, &mut scales[..3], Grain::Row);
    assert_says(Quantize::run(args.smooth(&[1.0])), &["smooth", "200 columns"]);
    Ok(())
}
