//! What is tried, and what is rejected.

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::tune::{Choice, Report, Tuner};
use tune_tests::*;

use crate::{quick, stream};

fn rejection(report: &Report, variant: Variant) -> Option<&str> {
    let candidate = report.candidates.iter().find(|it| it.choice == Choice::Variant(variant));
    candidate.unwrap().outcome.as_ref().err().map(String::as_str)
}

#[test]
fn a_first_tuned_increment_gives_one() -> Result<()> {
    let (stream, tuner) = (stream(), quick(Tuner::in_memory()));
    let mut x = stream.zeros::<f32>(1001)?;
    let args = IncrementArgs { x: x.slice_mut(1..)? };
    let report = tuner.tune::<Increment>(&stream, &args)?;
    assert_eq!(tuner.winner::<Increment>(&stream, &args)?, Some(report.winner));
    tuner.launch::<Increment>(&stream, args)?;
    assert_eq!(stream.download(&x)?, [&[0.0][..], &[1.0; 1000]].concat());

    let tried: Vec<_> = report.candidates.iter().map(|it| it.choice.to_string()).collect();
    assert_eq!(tried[0], "default");
    assert_eq!(tried[tried.len() - 2..], ["block(64)", "block(128)"]);
    assert!(report.candidates.iter().all(|it| it.outcome.is_ok()), "{report}");
    Ok(())
}

#[test]
fn wrong_candidates_are_rejected_even_if_the_output_was_right_already() -> Result<()> {
    let (stream, tuner) = (stream(), quick(Tuner::in_memory()));
    for before in [0.0, 7.0] {
        let mut y = stream.upload(&[before; 128])?;
        let report = tuner.tune::<Sevens>(&stream, &y.as_slice_mut())?;
        assert_eq!(rejection(&report, PACKED), None);
        assert!(rejection(&report, HALF).unwrap().contains("element 64 is"), "{report}");
        assert_eq!(rejection(&report, INEXACT), Some("in output 0, element 0 is 7.5, not 7"));
        assert!(rejection(&report, FAILING).unwrap().contains("not to its taste"));
        assert!([Choice::Default, Choice::Variant(PACKED)].contains(&report.winner));
        assert_eq!(stream.download(&y)?, [before; 128]);
    }
    Ok(())
}

#[test]
fn the_tolerance_is_the_callers() -> Result<()> {
    let stream = stream();
    let mut y = stream.zeros(128)?;
    let mut tune = |share| {
        quick(Tuner::in_memory()).tolerance(share).tune::<Sevens>(&stream, &y.as_slice_mut())
    };
    assert_eq!(rejection(&tune(0.1)?, INEXACT), None);
    assert!(tune(f64::NAN).unwrap_err().to_string().contains("`tolerance` is NaN"));
    Ok(())
}

#[test]
fn bad_arguments_are_refused_and_empty_ones_are_not() -> Result<()> {
    let (stream, tuner) = (stream(), quick(Tuner::in_memory()));
    let refusal = tuner.tune::<Sevens>(&stream, &(&mut [0.0; 4]).into()).unwrap_err();
    assert!(refusal.to_string().contains("is host data"), "{refusal}");
    let (a, mut c) = (stream.zeros::<i32>(3)?, stream.zeros::<i32>(0)?);
    let refusal = tuner.tune::<VectorAdd<i32>>(&stream, &VectorAddArgs::new(&a, &a, &mut c));
    assert!(refusal.unwrap_err().to_string().contains("`a` has 3 elements"));
    let none = a.slice(..0)?;
    tuner.tune::<VectorAdd<i32>>(&stream, &VectorAddArgs::new(none, none, &mut c)).map(drop)
}
