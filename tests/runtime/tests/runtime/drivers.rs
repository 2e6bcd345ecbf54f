//! Finding a device when drivers are missing or broken.

use std::process::Command;

use tilekit::ops::*;
use tilekit::prelude::*;

use crate::harness::{assert_says, in_child_process};

/// Runs `body` in a process whose CUDA driver is this file, and which has no AMD card.
fn with_driver(driver: &[u8], body: impl FnOnce()) {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::fs::write(folder.path().join(name), driver).unwrap();
    }
    let prepare = |child: &mut Command| {
        child.env("LD_LIBRARY_PATH", folder.path()).env("ROCR_VISIBLE_DEVICES", "");
        child.env_remove("TILEKIT_DEVICE");
    };
    in_child_process(prepare, body);
}

fn assert_the_cpu_takes_over(reason: &str) {
    assert_says(Device::open("cuda"), &["cuda", reason]);
    let selection = Device::select().unwrap();
    assert_eq!(selection.device.info().id, "cpu");
    assert!(selection.to_string().contains(reason), "{selection}");
    let mut c = [0; 2];
    VectorAdd::run(VectorAddArgs::new(&[1, 2], &[3, 4], &mut c)).unwrap();
    assert_eq!(c, [4, 6]);
}

#[test]
fn no_driver_is_an_error_and_the_cpu_works() {
    with_driver(b"", || assert_the_cpu_takes_over("no NVIDIA driver"));
}

#[test]
fn a_driver_that_lacks_a_symbol_is_an_error() {
    with_driver(runtime_tests::PARTIAL_DRIVER, || assert_the_cpu_takes_over("lacks `cu"));
}

#[test]
fn a_requested_device_is_never_swapped_for_another() {
    in_child_process(
        |child| _ = child.env("TILEKIT_DEVICE", "cuda:999"),
        || assert_says(Device::best(), &["cuda", "TILEKIT_DEVICE"]),
    );
}

#[test]
fn unknown_names_list_the_known_ones() {
    for name in ["gpu", "", "cuda:", "cuda:-1", "cuda:x", "cpu:0", "rocm:99999999999999999999999"] {
        assert_says(Device::open(name), &[name, "cuda:N", "cpu-checked-wave64"]);
    }
    assert_eq!(Device::open(" CPU\r\n").unwrap(), Device::open("cpu").unwrap());
}
