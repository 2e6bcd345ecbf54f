//! Runs each program, which checks its own results.

use std::process::Command;

/// Cargo puts a package's programs one folder above its tests.
fn program(name: &str) -> Command {
    Command::new(std::env::current_exe().unwrap().parent().unwrap().with_file_name(name))
}

#[track_caller]
fn assert_ends(program: &mut Command, code: i32, saying: &str) {
    let output = program.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.code() == Some(code) && text.contains(saying), "{text}");
}

#[test]
fn with_no_card_each_says_so() {
    for name in ["shared_memory", "all_reduce"] {
        assert_ends(program(name).env("CUDA_VISIBLE_DEVICES", "-1"), 1, "cannot open device `cuda");
    }
}

#[test]
#[ignore = "needs an NVIDIA card"]
fn gpu_cuda_memory_is_shared_both_ways() {
    assert_ends(&mut program("shared_memory"), 0, "cudarc filled a buffer");
}

#[test]
#[ignore = "needs an NVIDIA card and libnccl.so"]
fn gpu_cuda_every_card_gets_the_sum() {
    assert_ends(&mut program("all_reduce"), 0, "holds the sum");
}
