//! The family `random`.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

use crate::harness::*;

/// Philox4x32-10, from its paper.
fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [a, b] = [0xd251_1f53 * u64::from(counter[0]), 0xcd9e_8d57 * u64::from(counter[2])];
        counter = [
            (b >> 32) as u32 ^ counter[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ counter[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    counter
}

/// The `index`th run of so many words of a sequence, the first lowest.
fn bits([seed, offset]: [u64; 2], index: usize, words: usize) -> u128 {
    let counter = [(index * words / 4) as u32, 0, offset as u32, (offset >> 32) as u32];
    let four = philox(counter, [seed as u32, (seed >> 32) as u32]);
    four[index * words % 4..][..words]
        .iter()
        .rev()
        .fold(0, |bits, &word| bits << 32 | u128::from(word))
}

/// The first is also what a fill's first words are at the seed 0.
#[test]
fn the_reference_gives_the_published_vectors() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    for device in devices() {
        let mut y = [0u64];
        Uniform::run_on(device, UniformArgs::new(Philox::new(0), &mut y)).unwrap();
        assert_eq!(y, [0x9b00_dbd8_bc57_ac4c]);
    }
}

fn fills() -> impl Strategy<Value = (Vec<usize>, [u64; 2])> {
    (shapes(0..=3, 700), proptest::array::uniform2(proptest::num::u64::ANY))
}

fn generator<'a>([seed, offset]: [u64; 2]) -> Philox<'a> {
    Philox::new(seed).offset(offset)
}

/// An output whose reference gets the row-major index.
fn by_index<T: Storage>(
    case: &mut Case<'_>,
    shape: &[usize],
    reference: impl Fn(usize) -> Expected<T>,
) -> Output<T> {
    case.output("y", strided(shape), |at: &[usize]| {
        reference(at.iter().zip(shape).fold(0, |index, (at, len)| index * len + at))
    })
}

for_types!(sanitized_uniform_floats: f32 f64 f16 bf16);
fn sanitized_uniform_floats<T: Float>() {
    briefly().check(fills(), |case, (shape, at)| {
        let y = by_index(case, &shape, |index| {
            let share = match size_of::<T>() {
                8 => (bits(at, index, 2) >> 11) as f64 / 2f64.powi(53),
                _ => (bits(at, index, 1) >> 8) as f64 / 2f64.powi(24),
            };
            let value = float::<T>(4.0 * share - 2.0);
            (if wide(value) < 2.0 { value } else { float(-2.0) }).into()
        });
        case.launch::<Uniform<T>>(|on| {
            UniformArgs::new(generator(at), on.view_mut(&y)).range(float::<T>(-2.0)..float(2.0))
        })
    });
}

for_types!(sanitized_uniform_integers: i8 u16 i32 i64 u64);
fn sanitized_uniform_integers<T: Element>() {
    briefly().check((fills(), elements::<T>(), elements::<T>()), |case, ((shape, at), a, b)| {
        let (low, high) = if a < b { (a, b) } else { (b, a) };
        let first = low.to_i128().unwrap();
        let count = (high.to_i128().unwrap() - first + 1) as u128;
        let y = by_index(case, &shape, |index| {
            let all =
                if size_of::<T>() == 8 { bits(at, index, 4) } else { bits(at, index, 2) << 64 };
            let place = ((all >> 64) * count + ((u128::from(all as u64) * count) >> 64)) >> 64;
            T::from(first + place as i128).unwrap().into()
        });
        case.launch::<Uniform<T>>(|on| {
            UniformArgs::new(generator(at), on.view_mut(&y)).range(low..=high)
        })
    });
}

for_types!(sanitized_normal_floats: f32 f64 f16 bf16);
fn sanitized_normal_floats<T: Float>() {
    briefly().check(fills(), |case, (shape, at)| {
        let words = size_of::<T::Wide>() / 4;
        let share = |index| bits(at, index, words) as f64 / 2f64.powi(32 * words as i32);
        let y = by_index(case, &shape, |index| {
            let first = Real::from(share(index & !1)) + 2f64.powi(-32 * words as i32 - 1);
            let radius = (first.ln() * -2.0).max(0.0).sqrt();
            let angle = std::f64::consts::TAU * (share(index | 1) - 0.125);
            let part = Real::from(if index % 2 == 0 { angle.cos() } else { angle.sin() });
            (radius * part.within(8.0 * limits::<T::Wide>()[0]) * 3.0 + 1.0).into()
        });
        case.launch::<Normal<T>>(|on| {
            NormalArgs::new(generator(at), on.view_mut(&y)).mean(1.0).deviation(3.0)
        })
    });
}

for_types!(normal_bits_agree_on_every_device: f32 f64);
fn normal_bits_agree_on_every_device<T: Float>() {
    let on = |device: &Device| {
        let mut y = vec![T::zero(); 20_000];
        Normal::run_on(device, NormalArgs::new(Philox::new(5), &mut y)).unwrap();
        y
    };
    let y = on(&Device::open("cpu").unwrap());
    devices().iter().for_each(|device| assert!(on(device) == y, "on {device}"));
    let moment = |power| y.iter().map(|&x| wide(x).powi(power)).sum::<f64>() / y.len() as f64;
    assert!(
        moment(1).abs() < 0.03 && (moment(2) - 1.0).abs() < 0.04 && (moment(4) - 3.0).abs() < 0.3
    );
}

fn trials<T: Storage>(one: T) {
    let probabilities = proptest::sample::select(&[0.0, 0.25, 0.875, 1.0][..]);
    briefly().check((fills(), probabilities), |case, ((shape, at), p)| {
        let y = by_index(case, &shape, |index| {
            (if (bits(at, index, 1) as f64) < p * 2f64.powi(32) { one } else { T::default() })
                .into()
        });
        case.launch::<Bernoulli<T>>(|on| BernoulliArgs::new(generator(at), p, on.view_mut(&y)))
    });
}

#[test]
fn sanitized_bernoulli_trials() {
    trials(true);
    trials(f16::ONE);
    trials(bf16::ONE);
    trials(1f32);
    trials(1f64);
    trials(1i64);
}

#[test]
fn three_replays_equal_three_plain_calls() -> Result<()> {
    for device in devices() {
        let stream = device.stream()?;
        let (mut state, mut y) = (stream.upload(&[40u64])?, stream.zeros::<f32>(9)?);
        let graph = stream.capture(|stream| {
            Uniform::launch(stream, UniformArgs::new(Philox::new(3).state(&mut state), &mut y))
        })?;
        for offset in 40..43 {
            let mut expected = [0f32; 9];
            Uniform::run(UniformArgs::new(Philox::new(3).offset(offset), &mut expected))?;
            stream.replay(&graph)?;
            assert_eq!(stream.download(&y)?, expected);
        }
        assert_eq!(stream.download(&state)?, [43]);
    }
    Ok(())
}

#[test]
fn the_widest_range_and_refusals() -> Result<()> {
    let (mut y, new) = ([0f32; 64], || Philox::new(1));
    Uniform::run(UniformArgs::new(new(), &mut y).range(f32::MIN..f32::MAX))?;
    assert!(
        y.iter().all(|x| x.is_finite())
            && y.iter().any(|&x| x > 1e38)
            && y.iter().any(|&x| x < -1e38)
    );
    assert_says(
        Uniform::run(UniformArgs::new(new(), &mut y).range(1.0..0.0)),
        &["`range` is 1..0"],
    );
    assert_says(
        Uniform::run(UniformArgs::new(new(), &mut [0]).range(2..2)),
        &["must not be empty"],
    );
    assert_says(
        Uniform::run(UniformArgs::new(new().state(&mut [0; 2]), &mut y)),
        &["`state` has 2"],
    );
    assert_says(
        Normal::run(NormalArgs::new(new(), &mut y).deviation(-1.0)),
        &["`deviation` is -1"],
    );
    assert_says(
        Normal::run(NormalArgs::new(new(), &mut y).mean(1e39)),
        &["`mean` is 1", "finite as f32"],
    );
    assert_says(Bernoulli::run(BernoulliArgs::new(new(), 1.5, &mut y)), &["`probability` is 1.5"]);
    Ok(())
}
