//! These run in a process of their own: to read what it prints, or as a GPU does not survive them.

use std::process::Command;

use conformance_tests::Group;
use tilekit::prelude::*;

use crate::probe::{Probe, devices};

const IS_CHILD: &str = "TILEKIT_CONFORMANCE_CHILD";

/// Runs `body` in a child for each device, and gives `examine` what the child printed.
fn in_child(test: &str, body: impl Fn(&Device), examine: impl Fn(&str)) {
    if std::env::var_os(IS_CHILD).is_some() {
        return body(&Device::best().unwrap());
    }
    for device in devices() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", &format!("diagnostics::{test}"), "--nocapture"]);
        let output = child.env(IS_CHILD, "1").env("TILEKIT_DEVICE", &device.info().id).output();
        let output = output.unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // ROCm reports a trap by ending the process.
        let aborted = printed.contains("HSA_STATUS_ERROR_EXCEPTION");
        assert!(aborted || printed.contains("1 passed"), "on {device}:\n{printed}");
        examine(&printed);
    }
}

#[test]
fn printf_reaches_standard_output() {
    let probe = Probe::line(Group::Print, 2, 2);
    in_child(
        "printf_reaches_standard_output",
        |device| drop(probe.launch(device).unwrap()),
        |printed| {
            for (id, input) in probe.inputs.iter().enumerate() {
                let line = format!("thread {id} says hello, {id}.25 and {input:x}\n");
                assert_eq!(printed.matches(&line).count(), 1, "{printed}");
            }
        },
    );
}

#[test]
fn a_true_assert_does_nothing() {
    Probe::over(Group::Assert, vec![1]).check(|_| {});
}

fn faults(test: &str, probe: Probe) {
    let body = |device: &Device| {
        let error = probe.launch(device).err().expect("the launch or the wait fails");
        assert!(matches!(error, Error::Fault { .. } | Error::Kernel { .. }), "{error}");
    };
    in_child(test, body, |_| {});
}

#[test]
fn faulting_on_a_false_assert() {
    faults("faulting_on_a_false_assert", Probe::over(Group::Assert, vec![1, 0]));
}

#[test]
fn faulting_on_a_trap() {
    faults("faulting_on_a_trap", Probe::line(Group::Trap, 1, 1));
}
