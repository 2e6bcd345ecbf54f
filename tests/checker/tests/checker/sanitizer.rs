//! compute-sanitizer's opinion of the same bugs. `scripts/sanitize` gets that of the mended twins.

use std::process::Command;
use std::{env, thread};

use checker_tests::planted;
use tilekit::prelude::*;

use crate::bugs::BUGS;

const CHILD: &str = "CHECKER_TESTS_BUG";

#[test]
#[ignore = "needs an NVIDIA card, and compute-sanitizer on PATH"]
fn gpu_cuda_compute_sanitizer_finds_the_bugs_that_it_can_see() -> Result<()> {
    let stream = Device::open("cuda")?.stream()?;
    if let Ok(number) = env::var(CHILD) {
        // SAFETY: this process is there to be lost.
        return unsafe {
            planted::launch(&stream, BUGS[number.parse::<usize>().unwrap()].0, false)
        };
    }
    let test = thread::current().name().unwrap().to_owned();
    // Gives the sanitizer's output if that does not name the kernel.
    let miss = |number: usize| {
        let mut command = Command::new("timeout");
        command.args(["60", "compute-sanitizer", "--report-api-errors", "no", "--tool"]);
        command.arg(BUGS[number].2?).arg(env::current_exe().unwrap());
        command.args([&test, "--exact", "--ignored"]).env(CHILD, number.to_string());
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let is_report = |line: &str| line.starts_with("=====") && line.contains("tilekit_Planted");
        (!text.lines().any(is_report)).then(|| format!("{:?}: {text}", BUGS[number].0))
    };
    let missed = thread::scope(|scope| {
        let all =
            Vec::from_iter((0..BUGS.len()).map(|it| scope.spawn(move || miss(it).map(|_| it))));
        Vec::from_iter(all.into_iter().filter_map(|child| child.join().unwrap()))
    });
    // Among many processes that fault on one card, a report can be lost, so those go again in turn.
    let unseen = Vec::from_iter(missed.into_iter().filter_map(miss));
    assert!(unseen.is_empty(), "{}", unseen.join("\n"));
    Ok(())
}
