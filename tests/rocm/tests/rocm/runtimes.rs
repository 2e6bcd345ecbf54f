//! AMD's real runtimes, with no card.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tilekit::prelude::*;

use crate::process::{in_child, output_of};
use crate::{installed, workspace};

fn is_loaded(library: &str) -> bool {
    fs::read_to_string("/proc/self/maps").unwrap().contains(library)
}

fn is_passed_over_because(reason: &str) {
    let error = Device::open("rocm").unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    assert!(error.to_string().contains(reason), "{error}");
    let selection = Device::select().unwrap();
    assert_eq!(selection.device.info().id, "cpu");
    assert!(selection.to_string().contains(reason), "{selection}");
}

/// Cards are counted only once every function has been found.
fn finds_no_card(folder: PathBuf, library: &str) {
    let mut root = None;
    let prepare = |child: &mut Command| {
        let root = root.insert(tempfile::tempdir().unwrap()).path();
        std::os::unix::fs::symlink(&folder, root.join("lib")).unwrap();
        // A runtime may need a newer C++ library than the system's, and bring it along.
        child.env("ROCM_PATH", root).env("LD_LIBRARY_PATH", folder);
    };
    in_child(prepare, || {
        assert_eq!(is_loaded(library), cfg!(feature = "rocm-link"));
        is_passed_over_because("ROCm is installed but finds no card");
        assert!(is_loaded(library));
    });
}

#[test]
#[ignore = "needs ROCm 5's runtime"]
fn tool_rocm_5_finds_no_card() {
    finds_no_card(installed::hip_5_libraries(), "libamdhip64.so.5");
}

#[test]
#[ignore = "needs ROCm 6's runtime"]
fn tool_rocm_6_finds_no_card() {
    finds_no_card(installed::hip_6_libraries(), "libamdhip64.so.6");
}

/// Compiling with the feature is what holds the signatures and constants to `hip-runtime-sys`.
#[test]
#[ignore = "needs ROCm 5's runtime and headers, and builds tilekit again"]
fn tool_linked_through_hip_runtime_sys_it_finds_no_card_either() {
    let (_turn, mut cargo) = workspace::cargo("test");
    cargo.args(["-p", env!("CARGO_PKG_NAME"), "--features", "rocm-link"]);
    cargo.env("HIP_PATH", installed::hip_headers().join(".."));
    let output = output_of(cargo.args(["--", "--ignored", "tool_rocm_5_finds_no_card"]));
    assert!(output.contains("1 passed"), "{output}");
}

#[test]
#[cfg(not(feature = "rocm-link"))]
fn a_damaged_runtime_is_named_and_passed_over() {
    let mut root = None;
    let prepare = |child: &mut Command| {
        let root = root.insert(tempfile::tempdir().unwrap()).path();
        fs::create_dir(root.join("lib")).unwrap();
        fs::write(root.join("lib/libamdhip64.so.6"), "not a library").unwrap();
        child.env("ROCM_PATH", root);
    };
    in_child(prepare, || is_passed_over_because("libamdhip64.so.6 does not load"));
}
