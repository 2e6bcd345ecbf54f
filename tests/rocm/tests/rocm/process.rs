//! Running other programs, and tests in processes of their own.

use std::process::Command;

const IS_CHILD: &str = "TILEKIT_TEST_CHILD";

/// The standard output of a command that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let tail = &out[out.floor_char_boundary(out.len().saturating_sub(4000))..];
    assert!(output.status.success(), "{command:?}: {}\n{tail}\n{err}", output.status);
    out.into()
}

/// Runs `body` in a fresh process, which `prepare` sets up: a process loads HIP only once.
/// A test that calls this several times must give the same `body` each time.
#[track_caller]
pub fn in_child(prepare: impl FnOnce(&mut Command), body: impl FnOnce()) {
    if std::env::var_os(IS_CHILD).is_some() {
        body();
        println!("{IS_CHILD} finished");
        std::process::exit(0);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let thread = std::thread::current();
    child.args(["--exact", thread.name().unwrap(), "--include-ignored", "--nocapture"]);
    child.env(IS_CHILD, "1").env_remove("TILEKIT_DEVICE");
    // Real cards, if there are any, stay out of it.
    child.env("CUDA_VISIBLE_DEVICES", "-1").env("HIP_VISIBLE_DEVICES", "-1");
    prepare(&mut child);
    assert!(output_of(&mut child).contains(&format!("{IS_CHILD} finished")));
}
