//! The file of winners.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;
use tilekit::prelude::*;
use tilekit::tune::{Choice, Report, Tuner};
use tune_tests::*;

use crate::{quick, stream};

pub fn new_file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a b/é黄/winners.toml");
    (folder, path)
}

/// Tunes, launches, and checks the result.
pub fn tune(path: &Path, len: usize) -> Result<Report> {
    let (stream, tuner) = (stream(), quick(Tuner::open(path)?));
    let mut y = stream.zeros(len)?;
    let report = tuner.tune::<Sevens>(&stream, &y.as_slice_mut())?;
    tuner.launch::<Sevens>(&stream, y.as_slice_mut())?;
    assert_eq!(stream.download(&y)?, vec![7.0; len]);
    Ok(report)
}

pub fn winner(path: &Path, len: usize) -> Result<Option<Choice>> {
    let stream = stream();
    Tuner::open(path)?.winner::<Sevens>(&stream, &stream.zeros(len)?.as_slice_mut())
}

/// A file of version 1 in which `PACKED` won at 128 elements. Only the device and the digest of the
/// code come from a run.
pub fn version_1(path: &Path) -> Result<String> {
    tune(path, 128)?;
    let written = fs::read_to_string(path).unwrap();
    let line = |key| written.lines().find(|line| line.starts_with(key)).unwrap();
    Ok(format!(
        "version = 1\n\n[[winner]]\n{}\nop = \"Sevens\"\n\
         class = \"args[128*] /default/packed/half/inexact/failing\"\n{}\nvariant = \"packed\"\n",
        line("device ="),
        line("code =")
    ))
}

#[test]
fn a_winner_serves_its_own_class_in_a_later_process() -> Result<()> {
    let (_folder, path) = new_file();
    let text = version_1(&path)?;
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
        fs::write(&path, text).unwrap();
        assert_eq!(winner(&path, 128)?, Some(Choice::Variant(PACKED)));
        for other in [126, 124, 64, 256] {
            assert_eq!(winner(&path, other)?, None, "at {other}");
        }
    }
    Ok(())
}

#[test]
fn a_winner_for_other_code_or_that_does_not_apply_is_passed_over() -> Result<()> {
    let (_folder, path) = new_file();
    let text = version_1(&path)?;
    for (old, new) in [
        ("code = \"", "code = \"f"),
        ("device = \"", "device = \"another "),
        ("variant = \"packed\"", "variant = \"gone\""),
        ("variant = \"packed\"", "block = [4096, 1, 1]"),
    ] {
        fs::write(&path, text.replace(old, new)).unwrap();
        assert_eq!(winner(&path, 128)?, None, "with {new}");
    }
    Ok(())
}

#[test]
fn a_file_that_is_cut_anywhere_gives_right_answers_and_is_kept() -> Result<()> {
    let (_folder, path) = new_file();
    let text = version_1(&path)?;
    for len in (0..text.len()).step_by(7) {
        fs::write(&path, &text.as_bytes()[..len]).unwrap();
        assert_ne!(winner(&path, 128)?, Some(Choice::Variant(HALF)));
    }
    fs::write(&path, &text[..40]).unwrap();
    let report = tune(&path, 128)?;
    assert_eq!((winner(&path, 128)?, report.stored), (Some(report.winner), Ok(())));
    assert_eq!(fs::read_to_string(path.with_added_extension("damaged")).unwrap(), text[..40]);
    Ok(())
}

#[test]
fn a_file_of_a_later_version_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("later.toml");
    fs::write(&path, "version = 2\nwinner = 5").unwrap();
    assert!(Tuner::open(&path).unwrap_err().to_string().contains("format version 2"));
    assert!(Tuner::open(folder.path()).unwrap_err().to_string().contains("is not a file"));
}

#[test]
fn a_file_that_cannot_be_written_costs_only_the_storing() -> Result<()> {
    let (_folder, path) = new_file();
    tune(&path, 64)?;
    let (before, mut permissions) =
        (fs::read(&path).unwrap(), path.metadata().unwrap().permissions());
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert!(tune(&path, 128)?.stored.unwrap_err().to_string().contains("read-only"));
    assert!(tune(&path.join("under a file"), 128)?.stored.is_err());
    assert_eq!(fs::read(&path).unwrap(), before);
    Ok(())
}

#[test]
fn eight_processes_at_once_lose_no_winner() -> Result<()> {
    if let (Some(path), Ok(len)) = (env::var_os("TUNE_TESTS_FILE"), env::var("TUNE_TESTS_LEN")) {
        return tune(path.as_ref(), len.parse().unwrap())?.stored;
    }
    let (_folder, path) = new_file();
    let lengths = [1, 2, 4, 8, 16, 32, 64, 128];
    let children = lengths.map(|len| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([std::thread::current().name().unwrap(), "--exact"]).stdout(Stdio::null());
        child.env("TUNE_TESTS_FILE", &path).env("TUNE_TESTS_LEN", len.to_string()).spawn().unwrap()
    });
    assert_eq!(children.map(|mut child| child.wait().unwrap().success()), [true; 8]);
    lengths.into_iter().try_for_each(|len| winner(&path, len).map(|found| assert!(found.is_some())))
}

#[test]
fn a_stored_winner_serves_borrowed_memory_too() -> Result<()> {
    let ((_folder, path), stream) = (new_file(), stream());
    fs::write(&path, version_1(&path)?).unwrap();
    let mut y = stream.zeros::<f32>(128)?;
    let found = stream.scope(|scope| {
        // SAFETY: the elements are lent for the scope, on its stream.
        let y = unsafe { scope.borrow_raw_mut(scope.lend_raw_mut(&mut y)?, 128) }?;
        Tuner::open(&path)?.winner::<Sevens>(&stream, &y)
    });
    assert_eq!(found?, Some(Choice::Variant(PACKED)));
    Ok(())
}
