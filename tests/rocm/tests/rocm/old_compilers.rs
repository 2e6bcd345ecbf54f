//! A sample of each built-in unit, through the oldest compilers that the manual names.

use std::path::Path;

use built_units::{sample, units_in, with_planted_error};
use rayon::prelude::*;
use tilekit_compile::{Compiler, Unit, hip, host, nvcc};

use crate::images::{for_each_target, settings};
use crate::process::in_child;
use crate::{installed, workspace};

fn builds_each_unit(compilers: &[Box<dyn Compiler>]) {
    let planted = Unit { text: with_planted_error().quarter(0).text, ..workspace::unit("") };
    assert!(planted.compile(&*compilers[0]).unwrap_err().to_string().contains("planted"));
    let images = for_each_target(compilers, |source, compiler| {
        source.is_built_in.then(|| source.compile(compiler, &source.sample.quarter(1)))
    });
    assert!(images.iter().any(|it| it.source.is_of("GemmTiles")));
}

/// sm_90a has every instruction that the others have. ptxas still checks each, and is spared minutes of
/// scheduling GEMM's.
#[test]
#[ignore = "needs nvcc 12.0"]
fn tool_nvcc_12_0_builds_each_unit() {
    let program = installed::nvcc_12_0();
    let all = [
        ("NVCC", program.as_os_str()),
        ("TILEKIT_CUDA_ARCHS", "90a".as_ref()),
        ("TILEKIT_NVCC_FLAGS", "-Xptxas=-O0".as_ref()),
    ];
    builds_each_unit(&nvcc::select(&settings(&all)).unwrap());
}

/// gfx1030 has waves of 32. hipcc, which is clang 15, takes those of 64.
#[test]
#[ignore = "needs clang 18, and device libraries that are no newer"]
fn tool_clang_18_builds_each_unit() {
    let (program, libraries) = (installed::clang_18(), installed::hip_5_libraries());
    let libraries = libraries.join("amdgcn/bitcode");
    let all = [
        ("HIPCC", program.as_os_str()),
        ("TILEKIT_ROCM_ARCHS", "gfx1030".as_ref()),
        ("HIP_DEVICE_LIB_PATH", libraries.as_os_str()),
    ];
    builds_each_unit(&hip::select(&settings(&all)).unwrap().0);
}

/// In a child, as `CXX` is read from the environment. Cargo would there build everything again.
#[test]
#[ignore = "needs clang 15"]
fn tool_clang_15_builds_each_unit_for_the_cpu() {
    let build = || {
        let compiler = host::compilers(false).unwrap().remove(0);
        assert!(compiler.identity().contains("clang version 15"));
        let units = units_in(Path::new(env!("TILEKIT_OUTLINE")).parent().unwrap());
        sample(&units).par_iter().filter(|it| it.is_for("cpu")).for_each(|built| {
            let mut unit = Unit { text: built.quarter(2).text, ..workspace::unit("") };
            unit.folders.push(("device".into(), workspace::root().join("device")));
            // It is the language that differs, and optimising would take four times as long.
            unit.flags.push("-O0".into());
            unit.compile(&*compiler).unwrap_or_else(|why| panic!("{}: {why}", built.stem));
        });
    };
    in_child(|child| _ = child.env("CXX", "clang++-15"), build);
}
