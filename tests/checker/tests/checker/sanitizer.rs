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
    let start = |(number, &(bug, _, tool)): (usize, &(_, _, Option<&str>))| {
        let mut command = Command::new("timeout");
        command.args(["60", "compute-sanitizer", "--report-api-errors", "no", "--tool", tool?]);
        command.arg(env::current_exe().unwrap()).args([&test, "--exact", "--ignored"]);
        command.env(CHILD, number.to_string());
        Some((bug, thread::spawn(move || command.output().unwrap())))
    };
    let mut unseen = Vec::new();
    for (bug, child) in Vec::from_iter(BUGS.iter().enumerate().filter_map(start)) {
        let output = child.join().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if !text.lines().any(|line| line.starts_with("=====") && line.contains("tilekit_Planted")) {
            unseen.push(format!("{bug:?}: {text}"));
        }
    }
    assert!(unseen.is_empty(), "{}", unseen.join("\n"));
    Ok(())
}
