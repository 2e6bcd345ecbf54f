//! `PackedWeights` and `PackedGemm`.

use tilekit::i4x2;
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use super::scaled::{Product, runs_few};
use crate::harness::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Int4,
    Int4Pairs,
    Int8,
    E4m3,
    Mxfp4,
    Gptq,
    /// With `g_idx`.
    ActOrder,
    Awq,
}

const FORMS: [Form; 8] = [
    Form::Int4,
    Form::Int4Pairs,
    Form::Int8,
    Form::E4m3,
    Form::Mxfp4,
    Form::Gptq,
    Form::ActOrder,
    Form::Awq,
];

/// Weights of `[k, n]`, as unsigned numbers of which each form takes the bits that it has room for.
struct Quantized {
    form: Form,
    shape: [usize; 2],
    group: usize,
    codes: Vec<u8>,
    zeros: Vec<u8>,
    scales: Vec<f32>,
    g_idx: Vec<i32>,
}

/// Words of 8 codes of a matrix, in each of which the `i`th is `place(row, col, i)`.
fn words([rows, cols]: [usize; 2], code: impl Fn(usize, usize, usize) -> u8) -> Vec<i32> {
    let word = |at: usize| {
        (0..8).fold(0, |all, i| all | i32::from(code(at / cols, at % cols, i) & 15) << (4 * i))
    };
    (0..rows * cols).map(word).collect()
}

impl Quantized {
    fn new(
        case: &mut Case<'_>,
        form: Form,
        [k, n]: [usize; 2],
        group: usize,
        is_exact: bool,
    ) -> Self {
        let [k, n] = match form {
            Form::Gptq | Form::ActOrder | Form::Awq => [k, n].map(|it| it.next_multiple_of(8)),
            Form::Int4Pairs | Form::Mxfp4 => [k.next_multiple_of(2), n],
            _ => [k, n],
        };
        let group = if form == Form::Mxfp4 { 32 } else { group };
        let mut bytes =
            |len: usize| case.array::<u8>([len], Values::integers(0..=255)).as_slice().to_vec();
        let (codes, zeros, sizes) =
            (bytes(k * n), bytes(k.div_ceil(group) * n), bytes(k.div_ceil(group) * n));
        let scale = |size: u8| match is_exact || form == Form::Mxfp4 {
            true => 0.25 * f32::from(1u8 << (size % 2)),
            false => 0.01 + f32::from(size) / 7000.0,
        };
        // 7 shares no factor with any k here but its own multiples.
        let step = if form == Form::ActOrder && k % 7 != 0 { 7 } else { 1 };
        let g_idx = (0..k).map(|i| (i * step % k / group) as i32).collect();
        // Exact sums have no room for the least and the greatest floats.
        let tame = |code: u8| if is_exact { code & 0x9f | 0x40 } else { code & 0xfe };
        let codes = if form == Form::E4m3 { codes.into_iter().map(tame).collect() } else { codes };
        Self {
            form,
            shape: [k, n],
            group,
            codes,
            zeros,
            scales: sizes.into_iter().map(scale).collect(),
            g_idx,
        }
    }

    /// As the kernel is to decode it.
    fn weight<T: Float>(&self, k: usize, col: usize) -> f64 {
        let at = self.g_idx[k] as usize * self.shape[1] + col;
        let (code, zero) = (self.codes[k * self.shape[1] + col], self.zeros[at]);
        let value = match self.form {
            Form::Int4Pairs => f64::from(code & 15) - 8.0,
            Form::Int8 => f64::from(code as i8) - f64::from(zero as i8),
            Form::E4m3 => e4m3::from_bits(code).into(),
            Form::Mxfp4 => {
                [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(code & 7)]
                    * if code & 8 > 0 { -1.0 } else { 1.0 }
            }
            _ => f64::from(code & 15) - f64::from(zero & 15),
        };
        wide(float::<T>(value * wide(float::<T>(self.scales[at].into()))))
    }

    fn pack<T: Float>(&self, stream: &Stream) -> Result<PackedWeights<T>> {
        let (shape @ [k, n], group) = (self.shape, self.group);
        let groups = k.div_ceil(group);
        let (code, zero) =
            (|k: usize, col| self.codes[k * n + col], |row: usize, col| self.zeros[row * n + col]);
        let signed = |all: &[u8]| {
            let each =
                |&it: &u8| if self.form == Form::Int8 { it as i8 } else { (it & 15) as i8 - 8 };
            stream.upload(&Vec::from_iter(all.iter().map(each)))
        };
        let pairs = |i: usize| [0, 1].map(|half| code(i / n * 2 + half, i % n) & 15);
        let (scales, codes, zeros) =
            (stream.upload(&self.scales)?, signed(&self.codes)?, signed(&self.zeros)?);
        let (scales, codes, zeros) =
            (scales.view([groups, n])?, codes.view(shape)?, zeros.view([groups, n])?);
        let in_words =
            |shape, code: &dyn Fn(usize, usize, usize) -> u8| stream.upload(&words(shape, code));
        match self.form {
            Form::Int4 => {
                PackedWeights::new(stream, Weights::int4(codes, scales, group).zeros(zeros))
            }
            Form::Int8 => {
                PackedWeights::new(stream, Weights::int8(codes, scales, group).zeros(zeros))
            }
            Form::Int4Pairs => {
                let all =
                    (0..k / 2 * n).map(|i| i4x2::new(pairs(i).map(|it| it as i8 - 8)).unwrap());
                let codes = stream.upload(&Vec::from_iter(all))?;
                PackedWeights::new(
                    stream,
                    Weights::int4_pairs(codes.view([k / 2, n])?, scales, group),
                )
            }
            Form::E4m3 => {
                let all = (0..k * n).map(|i| e4m3::from_bits(code(i % k, i / k)));
                let codes = stream.upload(&Vec::from_iter(all))?;
                PackedWeights::new(stream, Weights::e4m3(codes.view([n, k])?.t(), scales, group))
            }
            Form::Mxfp4 => {
                let codes = stream
                    .upload(&Vec::from_iter((0..k / 2 * n).map(pairs).map(|[a, b]| a | b << 4)))?;
                let scales = stream.upload(&Vec::from_iter(
                    self.scales.iter().map(|it| (it.to_bits() >> 23) as u8),
                ))?;
                PackedWeights::new(
                    stream,
                    Weights::mxfp4(codes.view([k / 2, n])?, scales.view([groups, n])?),
                )
            }
            Form::Gptq | Form::ActOrder => {
                let codes = in_words([k / 8, n], &|row, col, i| code(8 * row + i, col))?;
                let zeros = in_words([groups, n / 8], &|row, col, i| {
                    zero(row, 8 * col + i).wrapping_sub(1)
                })?;
                let weights = Weights::gptq(
                    codes.view([k / 8, n])?,
                    zeros.view([groups, n / 8])?,
                    scales,
                    group,
                );
                PackedWeights::new(stream, weights.g_idx(&self.g_idx))
            }
            Form::Awq => {
                const ORDER: [usize; 8] = [0, 2, 4, 6, 1, 3, 5, 7];
                let codes = in_words([k, n / 8], &|row, col, i| code(row, 8 * col + ORDER[i]))?;
                let zeros =
                    in_words([groups, n / 8], &|row, col, i| zero(row, 8 * col + ORDER[i]))?;
                let weights = Weights::awq(
                    codes.view([k, n / 8])?,
                    zeros.view([groups, n / 8])?,
                    scales,
                    group,
                );
                PackedWeights::new(stream, weights)
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Drawn {
    form: Form,
    sizes: [usize; 3],
    group: usize,
    is_exact: bool,
    has_epilogue: bool,
    /// The tile's rows of `a`, or the nearest below, or 0 to decode the weights first; and whether k is split if it can be.
    choice: (u32, bool),
    /// Whether it is for `few`, on the devices that have it, and else for a pipeline.
    is_direct: bool,
}

/// By the last pipeline that a device has, or by its first.
fn product<T: Float + Product<Bias = T>>(case: &mut Case<'_>, drawn: &Drawn) -> Outcome {
    let Drawn { form, sizes: [m, n, k], group, is_exact, has_epilogue, is_direct, .. } = *drawn;
    let (tokens, splits) = drawn.choice;
    let weights = Quantized::new(case, form, [k, n], group, is_exact);
    let [k, n] = weights.shape;
    let values = if is_exact { Values::integers(-2..=2) } else { Values::within(-1.0..=1.0) };
    let place = |shape: [usize; 2]| if is_exact { packed(shape).offset(0) } else { strided(shape) };
    let a = case.input::<T>("a", place([m, k]), values);
    let bias = case.input::<T>("bias", packed([n]), Values::integers(-3..=3));
    let decoded = Vec::from_iter((0..n * k).map(|i| weights.weight::<T>(i % k, i / k)));
    let left = Vec::from_iter(a.as_slice().iter().map(|&it| wide(it)));
    let c = case.output::<T>("c", place([m, n]), |at| {
        let terms = left[at[0] * k..][..k].iter().zip(&decoded[at[1] * k..]).map(|(x, y)| x * y);
        let (mut y, size) =
            terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + f64::abs(term)));
        if has_epilogue {
            y = (2.0 * y + wide(bias[[at[1]]])).max(0.0);
        }
        if is_exact {
            Expected::from(T::nearest(y))
        } else {
            Real::from(y).within(size * 2f64.powi(-18)).into()
        }
    });
    // A device with both pipelines runs `hopper` here, and the others run the same `portable` as it has.
    for prefers_portable in
        [false, true].into_iter().take(1 + usize::from(!devices()[0].info().checked))
    {
        case.submit(|stream, on| {
            let packed = weights.pack::<T>(stream)?;
            let mut args = PackedGemmArgs::new(on.view(&a), &packed, on.view_mut(&c));
            if has_epilogue {
                args = args.alpha(2.0).bias(on.slice(&bias)).activation(Activation::Relu);
            }
            let all = PackedGemm::configurations(stream.device(), &args)?;
            let fits = all.into_iter().filter(|it| it.setting("m") <= Some(tokens.max(16)));
            let is_kind = |it: &Variant| (it.setting("m") == Some(2)) == (tokens == 2);
            let rank = |it: &Variant| {
                (
                    (it.name() == "few") == is_direct,
                    is_kind(it),
                    it.is_portable() == prefers_portable,
                    it.setting("decoded").is_some() == (tokens == 0),
                    it.setting("m"),
                    (it.setting("split") > Some(1)) == splits,
                    it.setting("warps"),
                )
            };
            let chosen = fits.max_by_key(rank).unwrap();
            let is_due = is_direct && m * n * k > 0 && runs_few(stream.device().info());
            assert_eq!(chosen.name() == "few", is_due);
            assert_eq!(chosen.setting("m") == Some(2), is_due && tokens == 2);
            PackedGemm::launch_variant(stream, args, chosen)
        })?;
    }
    Ok(())
}

fn draws() -> impl Strategy<Value = Drawn> {
    let sizes = proptest::prop_oneof![
        [lengths(0..=70), lengths(0..=150), lengths(0..=140)],
        [lengths(1..=9), lengths(1..=40), lengths(300..=600)],
    ];
    let (forms, groups) =
        (proptest::sample::select(&FORMS[..]), proptest::sample::select(&[32, 64, 128, 1000][..]));
    (forms, sizes, groups, 0..4usize, [proptest::bool::ANY; 4]).prop_map(
        |(form, sizes, group, tile, options)| {
            let [is_exact, has_epilogue, splits, is_direct] = options;
            Drawn {
                form,
                sizes,
                group,
                is_exact,
                has_epilogue,
                choice: ([16, 64, 128, 0][tile], splits),
                is_direct,
            }
        },
    )
}

for_types!(any_weights_match_their_reference: f16 bf16);
fn any_weights_match_their_reference<T: Float + Product<Bias = T>>() {
    Property::new().cases(6).check(draws(), |case, drawn| product::<T>(case, &drawn));
}

for_types!(sanitized_every_form_is_exact_in_every_tile: f16 bf16);
fn sanitized_every_form_is_exact_in_every_tile<T: Float + Product<Bias = T>>() {
    // The two types take the tiles in other orders.
    let cases = Vec::from_iter(FORMS.into_iter().zip(T::NAME.len()..).map(|(form, i)| Drawn {
        form,
        sizes: [[17, 30, 520], [3, 270, 72], [130, 18, 200]][i % 3],
        group: [32, 128, 64, 256][i % 4],
        is_exact: true,
        has_epilogue: i % 4 == 1,
        choice: ([64, 16, 128][i % 3], i % 2 == 0),
        is_direct: false,
    }));
    let decoded = cases.iter().skip(T::NAME.len() % 2).step_by(2).map(|it| Drawn {
        choice: (0, false),
        sizes: [3, 18, 200],
        ..*it
    });
    let direct = cases.iter().zip(0..).map(|(it, i)| Drawn {
        sizes: [[17, 40, 200], [3, 70, 75], [33, 9, 1100]][i % 3],
        is_direct: true,
        ..*it
    });
    let cases = Vec::from_iter(cases.iter().cloned().chain(decoded).chain(direct));
    in_turn(Property::new(), &cases, product::<T>);
}

for_types!(sanitized_every_form_takes_one_row_or_two: f16 bf16);
/// With strips that end anywhere in a warp's turn, and that take a warp several.
fn sanitized_every_form_takes_one_row_or_two<T: Float + Product<Bias = T>>() {
    let cases = Vec::from_iter(FORMS.into_iter().zip(T::NAME.len()..).map(|(form, i)| Drawn {
        form,
        sizes: [[1, 40, 75], [2, 9, 4500], [2, 70, 330], [1, 16, 1024], [2, 3, 1]][i % 5],
        group: [32, 128, 64, 256][i % 4],
        is_exact: i % 3 > 0,
        has_epilogue: i % 4 == 1,
        choice: (2, false),
        is_direct: true,
    }));
    in_turn(Property::new(), &cases, product::<T>);
}

#[test]
fn sanitized_warpgroups_store_their_columns_up_to_any_edge() {
    let cases = [([70, 200, 8], 64), ([150, 328, 8], 128), ([66, 77, 8], 128), ([5, 270, 8], 64)];
    let cases = cases.map(|(sizes, tokens)| Drawn {
        form: Form::Int8,
        sizes,
        group: 32,
        is_exact: true,
        has_epilogue: false,
        choice: (tokens, false),
        is_direct: false,
    });
    in_turn(Property::new(), &cases, product::<bf16>);
}

#[test]
fn a_last_group_that_is_short_has_its_scale_and_a_nan_weight_shows_unless_alpha_is_0() -> Result<()>
{
    for device in devices() {
        let stream = device.stream()?;
        let codes = Vec::from_iter(
            (0..400).map(|i| if i == 301 { e4m3::NAN } else { e4m3::from_f32(1.0) }),
        );
        let (codes, scales) = (stream.upload(&codes)?, stream.upload(&[1.0f32, 1.0, 2.0, 2.0])?);
        let weights = PackedWeights::new(
            &stream,
            Weights::e4m3(codes.view([200, 2])?, scales.view([2, 2])?, 128),
        )?;
        let (x, mut y) = (stream.upload(&[f16::ONE; 200])?, stream.zeros::<f16>(2)?);
        PackedGemm::launch(
            &stream,
            PackedGemmArgs::new(x.view([1, 200])?, &weights, y.view_mut([1, 2])?),
        )?;
        assert_eq!(format!("{:?}", stream.download(&y)?), "[272.0, NaN]", "on {device}");
        let args = PackedGemmArgs::new(x.view([1, 200])?, &weights, y.view_mut([1, 2])?);
        PackedGemm::launch(&stream, args.alpha(0.0))?;
        assert_eq!(stream.download(&y)?, [f16::ZERO; 2], "on {device}");
    }
    Ok(())
}

#[test]
fn bad_weights_are_refused_with_their_shapes() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let (codes, scales) = (stream.upload(&[8i8; 400])?, stream.upload(&[1.0f32; 4])?);
    let (codes, scales) = (codes.view([200, 2])?, scales.view([2, 2])?);
    let pack = |weights| PackedWeights::<bf16>::new(&stream, weights);
    assert_says(
        pack(Weights::int8(codes, scales, 100)),
        &["`group` is 100", "200 × 2", "power of two"],
    );
    assert_says(pack(Weights::int8(codes, scales, 0)), &["`group` is 0"]);
    assert_says(
        pack(Weights::int8(codes, scales, 64)),
        &["`scales` is [2, 2]", "200 × 2", "[4, 2]"],
    );
    assert_says(
        pack(Weights::int8(codes, scales, 128).zeros(codes)),
        &["`zeros` is [200, 2]", "[2, 2]"],
    );
    assert_says(pack(Weights::int4(codes, scales, 128)), &["-8 to 7"]);
    assert_says(pack(Weights::int8(codes, scales, 128).g_idx(&[0; 200])), &["g_idx", "128 times"]);
    let huge = stream.upload(&[1.0, 1.0, 7e4, 1.0f32])?;
    let past = Weights::int8(codes, huge.view([2, 2])?, 128);
    assert_says(PackedWeights::<f16>::new(&stream, past), &["`scales`", "range of f16"]);
    let weights = pack(Weights::int8(codes, scales, 128))?;
    let (x, mut y) = (stream.zeros::<bf16>(199)?, stream.zeros::<bf16>(2)?);
    let args = PackedGemmArgs::new(x.view([1, 199])?, &weights, y.view_mut([1, 2])?);
    assert_says(PackedGemm::launch(&stream, args), &["1 × 199", "`weights` is 200 × 2"]);
    Ok(())
}
