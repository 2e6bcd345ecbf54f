//! A file that release 0.1.0 wrote, on `cpu-checked`. Every later version must read it: never edit it.

use std::fs;
use std::path::Path;

use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::tune::{Choice, Tuner};
use tune_tests::*;

use crate::quick;

const FIXTURE: &str = include_str!("../../fixtures/written_by_0.1.0.toml");

const WINNERS: [Option<Choice>; 4] = [
    Some(Choice::Block(Dim3::x(32))),
    Some(Choice::Variant(PACKED)),
    Some(Choice::Default),
    Some(Choice::Block(Dim3::x(32))),
];

fn stream() -> Stream {
    Device::open("cpu-checked").unwrap().stream().unwrap()
}

/// The winner for the arguments of each entry, after tuning if `tunes`.
fn winners(path: &Path, tunes: bool) -> Result<[Option<Choice>; 4]> {
    fn of<L: Launch>(
        at: (&Tuner, &Stream, bool),
        args: L::Arguments<'_>,
    ) -> Result<Option<Choice>> {
        let (tuner, stream, tunes) = at;
        if tunes {
            tuner.tune::<L>(stream, &args)?.stored?;
        }
        tuner.winner::<L>(stream, &args)
    }
    let (tuner, stream) = (quick(Tuner::open(path)?), stream());
    let (at, mut x, a) = ((&tuner, &stream, tunes), stream.zeros(1001)?, stream.zeros(12)?);
    Ok([
        of::<Increment>(at, IncrementArgs { x: x.slice_mut(..16)? })?,
        of::<Sevens>(at, x.slice_mut(..128)?)?,
        of::<Sevens>(at, x.slice_mut(1..)?)?,
        of::<VectorAdd<f32>>(at, VectorAddArgs::new(&a, &a, x.slice_mut(..12)?))?,
    ])
}

/// The fixture as it would be for this build's images. Only the digests differ.
fn with_todays_code(path: &Path) -> Result<String> {
    winners(path, true)?;
    let (today, is_code) =
        (fs::read_to_string(path).unwrap(), |line: &str| line.starts_with("code"));
    let mut codes = today.lines().filter(|line| is_code(line));
    let lines =
        FIXTURE.lines().map(|line| if is_code(line) { codes.next().unwrap() } else { line });
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

#[test]
fn each_winner_of_the_first_release_is_used_and_kept() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.toml");
    let usable = with_todays_code(&path)?;
    for text in [FIXTURE, &usable] {
        fs::write(&path, text).unwrap();
        let (tuner, stream) = (quick(Tuner::open(&path)?), stream());
        tuner.tune::<Sevens>(&stream, &stream.zeros(2)?.as_slice_mut())?.stored?;
        let rewritten = fs::read_to_string(&path).unwrap();
        assert!(rewritten.strip_prefix(text).unwrap().contains("args[2*]"), "{rewritten}");
    }
    assert_eq!(winners(&path, false)?, WINNERS);
    fs::write(&path, usable).unwrap();
    assert_eq!(winners(&path, false)?, WINNERS);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "it was taken for damaged");
    Ok(())
}
