//! The checked devices catch each planted bug at its line, and pass right code.

mod bugs;
mod crashes;
mod pipelines;
mod reports;
mod requests;
mod sanitizer;
mod waiting;

use checker_tests::packs::move_pack;
use checker_tests::planted::{self, Bug};
use tilekit::prelude::*;
use tilekit::testing::devices;

use self::bugs::BUGS;
use self::reports::{absent_parts, labelled_lines};

const CHECKED: [&str; 3] = ["cpu-checked", "cpu-checked-wave64", "cpu-checked-sm90"];

#[test]
fn each_bug_is_reported_at_its_lines_and_the_stream_survives() -> Result<()> {
    let mut wrong = Vec::new();
    for name in CHECKED {
        let stream = Device::open(name)?.stream()?;
        for &(bug, words, _) in BUGS {
            // SAFETY: the device is checked.
            let outcome = unsafe { planted::launch(&stream, bug, false) };
            if bug == Bug::Assumes32Lanes && stream.device().info().wave_size == 32 {
                outcome?;
                continue;
            }
            let label = format!("{bug:?}");
            let label = if label.starts_with("Copy") { "Copies" } else { &label };
            let source = ("device/planted.hpp", include_str!("../../device/planted.hpp"));
            let absent = absent_parts(
                outcome,
                &labelled_lines(source, label),
                &[words, &["Planted "]].concat(),
            );
            wrong.extend(absent.map(|what| format!("{bug:?} on {name}: {what}")));
            // SAFETY: it is mended.
            unsafe { planted::launch(&stream, bug, true) }?;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

#[test]
fn a_misaligned_pack_is_reported_in_a_kernel_with_no_cast() -> Result<()> {
    let source = ("device/packs.hpp", include_str!("../../device/packs.hpp"));
    for name in CHECKED {
        let stream = Device::open(name)?.stream()?;
        for (label, from, to, element) in [("Load", 1, 0, "`x[1]`"), ("Store", 0, 2, "`y[2]`")] {
            let (lines, words) =
                (labelled_lines(source, label), ["misaligned", element, "16 bytes"]);
            assert_eq!(absent_parts(move_pack(&stream, from, to), &lines, &words), None);
        }
        assert_eq!(move_pack(&stream, 4, 0)?, [4.0, 5.0, 6.0, 7.0, 0.0, 0.0, 0.0, 0.0]);
    }
    Ok(())
}

#[test]
fn every_bug_is_listed() {
    let planted = include_str!("../../device/planted.hpp").matches("case Bug::").count();
    assert_eq!(Vec::from_iter(BUGS.iter().map(|it| it.0 as usize)), Vec::from_iter(0..planted));
}

#[test]
fn sanitized_each_mended_twin_is_clean() -> Result<()> {
    for device in devices() {
        let stream = device.stream()?;
        // SAFETY: they are mended.
        BUGS.iter().try_for_each(|&(bug, ..)| unsafe { planted::launch(&stream, bug, true) })?;
    }
    Ok(())
}
