//! Compiles the kernels, and a CUDA driver that has only its first function.

use std::path::PathBuf;

fn main() {
    tilekit_build::compile();

    println!("cargo::rerun-if-changed=partial_driver.cpp");
    let library = PathBuf::from(std::env::var_os("OUT_DIR").unwrap()).join("partial_driver.so");
    let mut compiler = cc::Build::new().cpp(true).get_compiler().to_command();
    let status = compiler.args(["-shared", "partial_driver.cpp", "-o"]).arg(library).status();
    assert!(status.unwrap().success());
}
