//! Every kind of field comes back as it went in.

use std::marker::PhantomData;

use args_tests::fields::*;
use tilekit::prelude::*;

use crate::stream;

const UNWRITTEN: u64 = 0xdead_dead_dead_dead;

/// Integers as the kernel writes them: sign-extended to 64 bits.
macro_rules! words {
    ($($value:expr),* $(,)?) => { vec![$($value as u64),*] };
}

/// A part of [`EchoArgs`].
enum Part<'a> {
    Padded(Padded<'a>),
    Numbers(Numbers),
    Compounds(Box<Compounds<'a>>),
    Views(Box<Views<'a>>),
}

/// Goes through `run`, so that host memory at any depth must be found and copied as well.
fn echo(part: Part<'_>) -> Vec<u64> {
    let mut words = vec![UNWRITTEN; 64];
    let out = (&mut words).into();
    let mut args = EchoArgs { padded: None, numbers: None, compounds: None, views: None, out };
    match part {
        Part::Padded(padded) => args.padded = Some(padded),
        Part::Numbers(numbers) => args.numbers = Some(numbers),
        Part::Compounds(compounds) => args.compounds = Some(*compounds),
        Part::Views(views) => args.views = Some(*views),
    }
    Echo::run(args).unwrap();
    words.into_iter().take_while(|&word| word != UNWRITTEN).collect()
}

#[test]
fn fields_between_padding_come_back() {
    let bytes = stream().upload(&[9u8, 8, 7, 6]).unwrap();
    let padded = Padded {
        first: 0xa1,
        pair: Pair(1.5, -0.0),
        half: f16::from_bits(0x3c01),
        bytes: bytes.slice(1..).unwrap(),
        second: 0xb2,
        third: 0xc3,
    };
    let expected = words![0xa1, 1.5f32.to_bits(), 1u32 << 31, 0x3c01, 3, 8, 7, 6, 0xb2, 0xc3];
    assert_eq!(echo(Part::Padded(padded)), expected);
}

#[test]
fn every_number_keeps_its_width_sign_and_bits() {
    let (nan, least) = (f64::from_bits(0x7ff8_0000_1234_5678), f32::from_bits(1));
    let numbers = Numbers {
        signed_integers: (i8::MIN, i64::MIN, i16::MIN, isize::MIN + 1, i32::MIN),
        unsigned_integers: (u8::MAX, u64::MAX, u16::MAX, usize::MAX - 1, u32::MAX),
        floats: (f16::MIN, nan, bf16::MAX, least),
        flags: [true, false, true],
    };
    let expected = [
        words![i8::MIN, i64::MIN, i16::MIN, isize::MIN + 1, i32::MIN],
        words![u8::MAX, u64::MAX, u16::MAX, usize::MAX - 1, u32::MAX],
        words![0xfbff, nan.to_bits(), 0x7f7f, 1],
        words![1, 0, 1],
    ];
    assert_eq!(echo(Part::Numbers(numbers)), expected.concat());
}

#[test]
fn enums_arrays_nested_structs_and_options_come_back() {
    let descriptor = std::array::from_fn(|index| u64::MAX - index as u64);
    let compounds = Compounds {
        choices: (Narrow::On, Side::Middle, Wide::Most),
        grid: [[1, -2, 3], [-4, 5, -6]],
        nothing: ((), PhantomData),
        descriptor: Descriptor { words: descriptor },
        limit: Some(0xfffe),
        pair: Some(Pair(2.0, 4.0)),
        bias: Some((&[0.5f32]).into()),
        rows: [(&[10, 11]).into(), (&[-12]).into()],
        r#type: 77,
    };
    let expected = [
        words![200, -1i32, u64::MAX],
        words![1, -2i16, 3, -4i16, 5, -6i16],
        descriptor.into(),
        words![true, 0xfffe],
        words![true, 2f32.to_bits(), 4f32.to_bits()],
        words![true, 1, 0.5f32.to_bits()],
        words![2, 10, 11, 1, -12i32],
        words![77],
    ];
    assert_eq!(echo(Part::Compounds(compounds.into())), expected.concat());
}

#[test]
fn absent_options_and_empty_slices_are_zeros() {
    let none: &[i32] = &[];
    let compounds = Compounds {
        choices: (Narrow::Off, Side::Right, Wide::Least),
        grid: [[0; 3]; 2],
        nothing: ((), PhantomData),
        descriptor: Descriptor::default(),
        limit: None,
        pair: None,
        bias: None,
        rows: [none.into(); 2],
        r#type: 1,
    };
    let zeros = vec![0; 3 + 6 + WORDS + 2 + 3 + 2 + 2];
    assert_eq!(echo(Part::Compounds(compounds.into())), [zeros, words![1]].concat());
}

fn particle(x: f32, charge: i16) -> Particle {
    Particle { position: [x, 0.0, 0.0], charge, mass: f16::ONE }
}

#[test]
fn views_keep_their_shape_strides_and_elements() -> Result<()> {
    let stream = stream();
    let matrix = stream.upload(&[0, 1, 2, 3, 4, 5])?;
    let mask = stream.upload(&[7u8])?;
    let particles = stream.upload(&[particle(1.0, 1), particle(2.0, -2)])?;
    let mut numbered = stream.upload(&[9u16; 3])?;
    let views = Views {
        matrix: matrix.view([2, 3])?.t().flip(0)?,
        mask: Some(mask.view([1])?.broadcast([1, 2, 3, 4, 5, 6, 7, 8])?.narrow(7, ..2)?),
        particles: particles.view([2])?.flip(0)?,
        numbered: Some(numbered.view_mut([3])?.flip(0)?),
    };
    let outermost = views.mask.unwrap().strides()[0];
    let expected = [
        words![2, 6, 3, -1i64, 2, 3],
        words![2, 5, 1, 4, 0, 3],
        words![true, 8, 10_080, 1, outermost, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 2, 0, 7, 7],
        words![1, 2, 2, -1i64],
        words![2f32.to_bits(), 0, 0, -2i16, 0x3c00, 1f32.to_bits(), 0, 0, 1, 0x3c00],
    ];
    assert_eq!(echo(Part::Views(views.into())), expected.concat());
    assert_eq!(stream.download(&numbered)?, [2, 1, 0]);
    Ok(())
}

#[test]
fn the_last_bytes_of_the_largest_arguments_arrive() -> Result<()> {
    let stream = stream();
    let mut particles = stream.upload(&[particle(0.5, 3), particle(0.25, -4)])?;
    let steps = std::array::from_fn(|index| index as f32);
    Largest::launch(&stream, LargestArgs { particles: particles.as_slice_mut(), steps })?;
    let moved = |x, charge| Particle { position: [x, 1018.0, 1019.0], charge, mass: f16::ONE };
    assert_eq!(stream.download(&particles)?, [moved(1017.5, -3), moved(1017.25, 4)]);
    Ok(())
}
