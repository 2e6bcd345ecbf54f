//! The checked devices catch each planted bug at its line, and pass right code.

mod bugs;
mod sanitizer;

use checker_tests::chained;
use checker_tests::planted::{self, Bug};
use tilekit::prelude::*;
use tilekit::testing::devices;

use self::bugs::BUGS;

fn marked_lines(bug: Bug) -> Vec<String> {
    let lines = include_str!("../../device/planted.hpp").lines().zip(1..);
    let marked = lines.filter(|(line, _)| line.ends_with(&format!("// {bug:?}")));
    marked.map(|(_, number)| format!("at device/planted.hpp:{number},")).collect()
}

#[test]
fn each_bug_is_reported_at_its_lines_and_the_stream_survives() -> Result<()> {
    let mut wrong = Vec::new();
    for name in ["cpu-checked", "cpu-checked-wave64"] {
        let stream = Device::open(name)?.stream()?;
        for &(bug, words, _) in BUGS {
            // SAFETY: the device is checked.
            let outcome = unsafe { planted::launch(&stream, bug, false) };
            if bug == Bug::Assumes32Lanes && name == "cpu-checked" {
                outcome?;
                continue;
            }
            let report = outcome.map_or_else(|error| format!("{error},"), |()| "nothing".into());
            let lines = marked_lines(bug);
            assert!(!lines.is_empty(), "{bug:?} has no marked line");
            let common = ["Planted ", "in block ", ", thread "];
            let mut due = lines.iter().map(|it| &**it).chain(words.iter().copied()).chain(common);
            if let Some(absent) = due.find(|part| !report.contains(part)) {
                wrong.push(format!("{bug:?} on {name}: {absent:?} is not in: {report}"));
            }
            // SAFETY: it is mended.
            unsafe { planted::launch(&stream, bug, true) }?;
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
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

#[test]
fn a_block_may_spin_on_an_earlier_blocks_flag() -> Result<()> {
    let numbers = Vec::from_iter(1..=5000);
    let sums = Vec::from_iter(numbers.iter().map(|n| n * (n + 1) / 2));
    for device in devices() {
        for by_atomic in [false, true] {
            assert_eq!(chained::scan(&device.stream()?, &numbers, by_atomic)?, sums, "{device}");
        }
    }
    Ok(())
}
