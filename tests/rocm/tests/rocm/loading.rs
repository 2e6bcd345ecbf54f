//! Which libraries a program loads, and programs that can load none.

use std::process::Command;
use std::{env, fs};

use tilekit::prelude::*;

use crate::backend::blend_on;
use crate::process::output_of;
use crate::stand_in::{Machine, ROCM_7, on};
use crate::workspace;

#[test]
#[ignore = "needs HIP's headers and an AMD compiler"]
fn tool_a_runtime_that_the_process_has_loaded_is_preferred_to_the_installed_one() {
    for bundled in ["libamdhip64.so", "libamdhip64-4f2a91c0.so.7.0.2"] {
        on(Machine { bundled: Some(bundled), ..ROCM_7 }, |hip| {
            blend_on(&Device::open("rocm").unwrap()).unwrap();
            assert_eq!(hip.calls("hipModuleLaunchKernel"), 1);
            let installed = format!("{}/lib/", env::var("ROCM_PATH").unwrap());
            assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(&installed));
        });
    }
}

#[test]
#[ignore = "builds tilekit again"]
fn tool_a_static_program_is_told_that_it_can_load_nothing() {
    let (_turn, mut cargo) = workspace::cargo("rustc");
    cargo.args(["-p", env!("CARGO_PKG_NAME"), "--example", "each_platform"]);
    cargo.args(["--message-format=json", "--", "-Ctarget-feature=+crt-static"]);
    let messages = output_of(&mut cargo);
    let program = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        message["executable"].as_str().map(String::from)
    });
    let said = output_of(&mut Command::new(program.unwrap()));
    let told = said.lines().filter(|line| line.contains("is linked statically"));
    assert_eq!(told.count(), 3, "{said}");
}
