//! `ScaledGemm`, and the test of a product that `GroupedGemm` shares.

use std::collections::BTreeSet;

use bytemuck::Pod;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::quantize::scale_of;
use crate::harness::*;

/// An element type of `a` and `b`.
pub trait Factor: Storage + Pod + Into<f64> {}
impl<T: Storage + Pod + Into<f64>> Factor for T {}

/// One of `c`.
pub trait Product: QuantOutput {
    fn nearest(value: f64) -> Self;
}

macro_rules! products {
    ($($type:ty: $nearest:expr),*) => {$(
        impl Product for $type {
            fn nearest(value: f64) -> Self {
                ($nearest)(value)
            }
        }
    )*};
}

products!(f16: float, bf16: float, f32: float, e4m3: e4m3::from_f64, i32: |it| it as i32);

#[derive(Debug, Clone, Default)]
pub struct Drawn {
    pub sizes: [usize; 3],
    pub groups: Option<Vec<i32>>,
    pub grains: [Option<Grain>; 2],
    /// Whether the operands are K-major and aligned, and else anything.
    pub is_aligned: bool,
    /// Whether it has a bias, a ReLU, a residual, and for an 8-bit output a scale.
    pub has_epilogue: bool,
    /// Whether the inputs are any floats. Else they are small integers, and the output must be exact.
    pub is_rounded: bool,
}

impl Drawn {
    pub fn aligned(sizes: [usize; 3], grains: [Option<Grain>; 2]) -> Self {
        Self { sizes, grains, is_aligned: true, ..Self::default() }
    }
}

pub const BLOCKS: [Option<Grain>; 2] = [Some(Grain::Block(1, 128)), Some(Grain::Block(128, 128))];
pub const LINES: [Option<Grain>; 2] = [Some(Grain::Row), Some(Grain::Column)];

pub fn draws<T: Factor, O: Product>() -> impl Strategy<Value = Drawn> {
    let sizes = proptest::prop_oneof![
        [lengths(0..=140), lengths(0..=140), lengths(0..=140)],
        [lengths(1..=20), lengths(100..=270), lengths(120..=300)],
    ];
    let kinds: usize = if O::TYPE.is_integer() { 1 } else { 5 - size_of::<T>() };
    (sizes, [0..kinds, 0..kinds], [proptest::bool::ANY; 3]).prop_map(|(sizes, kinds, options)| {
        Drawn {
            sizes,
            groups: None,
            grains: [0, 1].map(|i| [None, Some(Grain::Tensor), LINES[i], BLOCKS[i]][kinds[i]]),
            is_aligned: options[0],
            has_epilogue: options[1] && !O::TYPE.is_integer(),
            is_rounded: options[2] && O::TYPE.is_float(),
        }
    })
}

/// With `wanted`, those configurations run, and else the variants.
pub fn product<T: Factor, O: Product>(
    case: &mut Case<'_>,
    drawn: &Drawn,
    wanted: Option<&mut dyn FnMut(Variant) -> bool>,
) -> Outcome {
    let Drawn { sizes: [m, n, k], grains, is_aligned, has_epilogue, is_rounded, .. } = *drawn;
    let (count, pitch) =
        (drawn.groups.as_ref().map_or(1, Vec::len), k.next_multiple_of(16).max(16) as isize);
    let lie = |shape: &[usize], strides: &[isize]| match is_aligned {
        true => packed(shape).strides(strides).offset(0),
        false => strided(shape),
    };
    let values = || match is_rounded {
        true if T::TYPE.is_integer() => Values::<T>::any(),
        true => Values::within(-1.0..=1.0),
        false => Values::integers(-3..=3),
    };
    let a = case.input::<T>("a", lie(&[m, k], &[pitch, 1]), values());
    let b =
        case.input::<T>("b", lie(&[count, k, n], &[pitch * n.max(1) as isize, 1, pitch]), values());
    let sizes = drawn.groups.clone().unwrap_or(vec![m as i32]);
    let sizes = case.input::<i32>("sizes", packed([count]), Values::given(sizes));
    let shapes = [(0, [m, k]), (1, [k, n])]
        .map(|(i, matrix)| grains[i].unwrap_or(Grain::Tensor).shape(matrix));
    let scales = || if is_rounded { Values::within(0.002..=0.02) } else { Values::integers(1..=2) };
    let a_scales = case.input::<f32>("a_scales", strided(shapes[0]), scales());
    let b_scales =
        case.input::<f32>("b_scales", strided([count, shapes[1][0], shapes[1][1]]), scales());
    let bias = case.input::<O::Bias>("bias", packed([n]), Values::integers(-3..=3));
    let residual = case.input::<O::Bias>("residual", strided([m, n]), Values::integers(-3..=3));
    let c_scale = case.input::<f32>("c_scale", packed([1]), Values::given([4.0]));
    let has_c_scale = has_epilogue && size_of::<O>() == 1;

    let left = Vec::from_iter((0..m * k).map(|i| {
        let scale = grains[0].map_or(1.0, |it| a_scales[scale_of(it, [i / k, i % k])]);
        a.as_slice()[i].into() * f64::from(scale)
    }));
    let right = Vec::from_iter((0..count * n * k).map(|i| {
        let (group, at) = (i / (n * k), [i % k, i / k % n]);
        let scale = grains[1]
            .map(|it| scale_of(it, at))
            .map_or(1.0, |[row, col]| b_scales[[group, row, col]]);
        b[[group, at[0], at[1]]].into() * f64::from(scale)
    }));
    let owners = sizes
        .as_slice()
        .iter()
        .enumerate()
        .flat_map(|(group, &size)| (0..size).map(move |_| group));
    let owners = Vec::from_iter(owners.take(m));
    let c =
        case.output::<O>("c", lie(&[m, n], &[n.next_multiple_of(16).max(16) as isize, 1]), |at| {
            let line =
                owners.get(at[0]).map_or(&[][..], |group| &right[(group * n + at[1]) * k..][..k]);
            let terms = left[at[0] * k..].iter().zip(line).map(|(x, y)| x * y);
            let (mut y, size) =
                terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + f64::abs(term)));
            if has_epilogue {
                y = (y + wide(bias[[at[1]]])).max(0.0) + wide(residual[at]);
            }
            // Within 128 values of k, Hopper keeps 14 bits of a sum of 8-bit floats.
            let share = if T::TYPE.is_float8() { 2f64.powi(-10) } else { 2f64.powi(-19) };
            let rounding = (y.abs() + 1e-4) * if size_of::<O>() == 2 { 2f64.powi(-8) } else { 0.0 };
            match is_rounded {
                true => {
                    Expected::fields([Real::from(y)
                        .within(share * (size + 6.0 * f64::from(has_epilogue)) + rounding)])
                }
                false => O::nearest(y / if has_c_scale { 4.0 } else { 1.0 }).into(),
            }
        });

    macro_rules! launch {
        ($op:ident, |$on:ident| $args:expr) => {{
            macro_rules! complete {
                () => {
                    |$on| {
                        let mut args = $args;
                        if let Some(grain) = grains[0] {
                            args = args.a_scales($on.view(&a_scales), grain);
                        }
                        if let Some(grain) = grains[1] {
                            args = args.b_scales($on.view(&b_scales), grain);
                        }
                        if has_epilogue {
                            args = args
                                .bias($on.slice(&bias))
                                .activation(Activation::Relu)
                                .residual($on.view(&residual));
                        }
                        if has_c_scale { args.c_scale($on.slice(&c_scale)) } else { args }
                    }
                };
            }
            match wanted {
                Some(wanted) => case
                    .launch_configurations::<$op<QuantLinear<T, O, O::Bias>>>(wanted, complete!()),
                None => case.launch::<$op<QuantLinear<T, O, O::Bias>>>(complete!()),
            }
        }};
    }
    if drawn.groups.is_some() {
        return launch!(GroupedGemm, |on| GroupedGemmArgs::new(
            on.view(&a),
            on.view(&b),
            on.slice(&sizes),
            on.view_mut(&c)
        ));
    }
    launch!(ScaledGemm, |on| ScaledGemmArgs::new(
        on.view(&a),
        on.view(&b).reshape([k, n]).unwrap(),
        on.view_mut(&c)
    ))
}

/// `hopper` is due wherever its code runs.
pub fn on_both_pipelines() -> Property {
    Property::new().variants_due(|variant, device| {
        variant.is_portable() || variant.name() == "hopper" && runs_hopper::<f16>(device)
    })
}

macro_rules! pairs {
    ($($name:ident $input:ident $output:ident $cases:literal),*) => {$(
        #[test]
        fn $name() {
            on_both_pipelines().cases($cases).check(draws::<$input, $output>(), |case, drawn| {
                product::<$input, $output>(case, &drawn, None)
            });
        }
    )*};
}

pairs!(
    e4m3_to_bf16 e4m3 bf16 8, e4m3_to_f16 e4m3 f16 2, e4m3_to_f32 e4m3 f32 5, e4m3_to_e4m3 e4m3 e4m3 4,
    e5m2_to_bf16 e5m2 bf16 4, e5m2_to_f16 e5m2 f16 2, i8_to_bf16 i8 bf16 6, i8_to_f16 i8 f16 2, i8_to_i32 i8 i32 3,
    bf16_to_e4m3 bf16 e4m3 3
);

/// Wants the first configuration of each width, cluster and count of splits that a device offers.
pub fn each_kind() -> impl FnMut(Variant) -> bool {
    let mut seen = BTreeSet::new();
    move |it| {
        let kinds = match it.name() {
            "few" => &["m", "warps", "split"][..],
            _ => &["n", "cluster-m", "cluster-n", "split"],
        };
        let kinds = kinds.iter().map(|&label| (it.name(), label, it.setting(label)));
        it.is_portable() || kinds.filter(|&kind| seen.insert(kind)).count() > 0
    }
}

#[test]
fn sanitized_every_mainloop_is_exact_with_blocks_and_without() {
    let cases = [
        Drawn::aligned([20, 260, 260], BLOCKS),
        Drawn::aligned([70, 200, 130], LINES),
        Drawn { has_epilogue: true, ..Drawn::aligned([3, 40, 1100], BLOCKS) },
    ];
    in_turn(with_any_variants(), &cases, |case, it| {
        product::<e4m3, bf16>(case, it, Some(&mut each_kind()))
    });
    in_turn(with_any_variants(), &cases[..2], |case, it| {
        product::<i8, bf16>(case, it, Some(&mut each_kind()))
    });
}

/// Whether a device has the kernel, which is built for sm_80 and later.
pub fn runs_few(device: &DeviceInfo) -> bool {
    device.arch.strip_prefix("sm_").is_some_and(|number| number.parse() != Ok(75))
}

#[test]
fn sanitized_few_is_exact_with_each_grain_at_any_strides() {
    let tensor = [Some(Grain::Tensor); 2];
    let cases = [
        Drawn::aligned([35, 70, 144], LINES),
        Drawn { is_aligned: false, ..Drawn::aligned([2, 133, 300], BLOCKS) },
        Drawn { has_epilogue: true, ..Drawn::aligned([17, 5, 50], tensor) },
        Drawn::aligned([1, 9, 2600], [LINES[0], BLOCKS[1]]),
    ];
    let own = Vec::from_iter(devices().iter().filter(|it| runs_few(it.info())).cloned());
    let own = if own.is_empty() { hopper_devices() } else { own };
    let due = || Property::new().on(own.clone()).variants_due(|it, _| it.name() == "few");
    let kinds = || {
        let mut is_new = each_kind();
        move |it: Variant| it.name() == "few" && is_new(it)
    };
    in_turn(due(), &cases, |case, it| product::<e4m3, bf16>(case, it, Some(&mut kinds())));
    in_turn(due(), &cases[1..3], |case, it| product::<e5m2, f16>(case, it, Some(&mut kinds())));
    in_turn(due(), &cases[1..3], |case, it| product::<e4m3, e4m3>(case, it, Some(&mut kinds())));
}

#[test]
fn an_alpha_of_0_reads_no_input() -> Result<()> {
    let (x, bias, mut c) = ([e4m3::NAN; 4], [1.0f32, 2.0], [9.0f32; 4]);
    let x = x.view([2, 2])?;
    ScaledGemm::run(ScaledGemmArgs::new(x, x, c.view_mut([2, 2])?).alpha(0.0).bias(&bias))?;
    assert_eq!(c, [1.0, 2.0, 1.0, 2.0]);
    let args = GroupedGemmArgs::new(x, x.broadcast([1, 2, 2])?, &[2], c.view_mut([2, 2])?);
    GroupedGemm::run(args.alpha(0.0).beta(2.0))?;
    assert_eq!(c, [2.0, 4.0, 2.0, 4.0]);
    Ok(())
}

/// One row by one column, by each variant of each device.
fn dots<T: Factor, O: Product>(a: &[T], b: &[T], scales: Option<&[f32]>) -> Result<Vec<O>> {
    let mut all = Vec::new();
    for device in devices() {
        let stream = device.stream()?;
        let (a, b, mut c) = (stream.upload(a)?, stream.upload(b)?, stream.zeros::<O>(1)?);
        let (scales, k) = (scales.map(|it| stream.upload(it)).transpose()?, a.len());
        let (a, b) = (a.view([1, k])?, b.view([1, k])?.t());
        for variant in
            ScaledGemm::variants(device, &ScaledGemmArgs::new(a, b, c.view_mut([1, 1])?))?
        {
            let args = ScaledGemmArgs::new(a, b, c.view_mut([1, 1])?);
            let args = if let Some(scales) = &scales {
                args.a_scales(scales, Grain::Block(1, 128))
            } else {
                args
            };
            ScaledGemm::launch_variant(&stream, args, variant)?;
            all.extend(stream.download(&c)?);
        }
    }
    Ok(all)
}

#[track_caller]
fn assert_all<O: Storage>(found: Result<Vec<O>>, due: O) {
    let found = found.unwrap();
    assert!(!found.is_empty() && found.iter().all(|it| *it == due), "{found:?} are not all {due}");
}

#[test]
fn sums_of_8_bit_floats_are_promoted() {
    let x = Vec::from_iter(
        (0..4096).map(|i| e4m3::from_f32(if i == 0 { 256.0 } else { f32::from(i >= 128) })),
    );
    assert_all(dots(&x, &x, None), 69_504.0f32);
}

#[test]
fn a_last_block_that_is_short_has_its_scale() {
    assert_all(
        dots(&[e4m3::from_f32(1.0); 200], &[e4m3::from_f32(1.0); 200], Some(&[1.0, 2.0])),
        272.0f32,
    );
}

/// The device with waves of 64 reads its operands as gfx942 does.
#[test]
fn every_code_keeps_its_meaning_in_a_product() {
    fn check<T: Factor>(codes: [T; 256], one: T) {
        with_any_variants().example(|case| {
            let a = case.input::<T>("a", packed([256, 1]), Values::given(codes));
            let b = case.input::<T>("b", packed([1, 1]), Values::given([one]));
            let c =
                case.output::<bf16>("c", packed([256, 1]), |at| float::<bf16>(a[at].into() + 0.0));
            case.launch::<ScaledGemm<_>>(|on| {
                ScaledGemmArgs::new(on.view(&a), on.view(&b), on.view_mut(&c))
            })
        });
    }
    check(std::array::from_fn(|i| e4m3::from_bits(i as u8)), e4m3::from_f32(1.0));
    check(std::array::from_fn(|i| e5m2::from_bits(i as u8)), e5m2::from_f32(1.0));
}

#[test]
fn the_longest_sum_of_integers_is_exact_and_a_longer_one_is_refused() -> Result<()> {
    let (x, mut c) = (vec![-128i8; 1 << 17], [0i32]);
    let mut run = |k: usize| {
        let a = x[..k].view([1, k])?;
        ScaledGemm::run(ScaledGemmArgs::new(a, a.t(), c.view_mut([1, 1])?)).map(|()| c[0])
    };
    assert_eq!(run(131_071)?, 2_147_467_264);
    assert_says(run(131_072), &["131072", "131071", "overflow"]);
    Ok(())
}

#[test]
fn bad_operands_are_refused_with_their_shapes() -> Result<()> {
    let (x, scales, mut c) = ([e4m3::default(); 600], [1.0f32; 6], [0.0f32; 9]);
    let a = x.view([3, 200])?;
    macro_rules! refuses {
        (|$args:ident| $changed:expr, $parts:expr) => {
            let $args = ScaledGemmArgs::new(a, a.t(), c.view_mut([3, 3])?);
            assert_says(ScaledGemm::run($changed), &$parts);
        };
    }
    refuses!(
        |it| it.a_scales(&scales[..2], Grain::Row),
        ["`a_scales` is [2]", "[3, 200]", "[3, 1]"]
    );
    refuses!(
        |it| it.b_scales(&scales, Grain::Block(128, 128)),
        ["`b_scales` is [6]", "[200, 3]", "[2, 1]"]
    );
    refuses!(|it| it.a_scales(&scales, Grain::Block(1, 100)), ["Block(1, 100)", "Block(1, 128)"]);
    refuses!(|it| it.b_scales(&scales, Grain::Row), ["Row", "Column"]);
    refuses!(|it| it.c_scale(&scales[..1]), ["c_scale", "8-bit"]);
    assert_says(
        ScaledGemm::run(ScaledGemmArgs::new(a, a, c.view_mut([3, 3])?)),
        &["3 × 200", "inner"],
    );
    let mut sums = [0i32; 9];
    let args = ScaledGemmArgs::new(a, a.t(), sums.view_mut([3, 3])?);
    assert_says(ScaledGemm::run(args), &["i32", "not built", "e4m3"]);
    Ok(())
}

#[test]
fn an_outputs_scale_divides_exactly_and_has_a_floor() -> Result<()> {
    for device in devices() {
        let stream = device.stream()?;
        let (a, b) = ([25.0, 0.0].map(bf16::from_f32), [bf16::from_f32(7.0)]);
        let (a, b, mut c) = (stream.upload(&a)?, stream.upload(&b)?, stream.zeros::<e4m3>(2)?);
        // 25 is halfway between two codes.
        for (scale, due) in [(7.0, [24.0, 0.0]), (0.0, [448.0, 0.0])] {
            let scale = stream.upload(&[scale])?;
            let args = ScaledGemmArgs::new(a.view([2, 1])?, b.view([1, 1])?, c.view_mut([2, 1])?);
            ScaledGemm::launch(&stream, args.c_scale(&scale))?;
            assert_eq!(stream.download(&c)?, due.map(e4m3::from_f32), "on {device}");
        }
    }
    Ok(())
}
