//! What differs between AMD's targets, and between the compilers for them.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::code_objects::{compile, instructions};
use crate::{installed, workspace};

/// The matrix instruction of a kernel that also votes, with the widths of its operands.
fn matrix_instruction(compiler: &Path, arch: &str) -> String {
    let body = "using M = tilekit::Mma<f16>;
        M::Sum& sum = static_cast<M::Sum*>(data)[__ballot_sync(~0u, threadIdx.x % 3)];
        const M::Operand* operands = static_cast<M::Operand*>(data) + threadIdx.x;
        M::multiply(sum, operands[0], operands[64]);";
    let code = instructions(compile(compiler, arch, 64, body).path(), "probe");
    let Some(line) = code.lines().find(|line| line.contains("v_mfma") || line.contains("v_wmma"))
    else {
        return "none".into();
    };
    let words: Vec<_> = line.split_whitespace().collect();
    let (first, last) = words[2].trim_matches(['v', 'a', '[', ']', ',']).split_once(':').unwrap();
    let registers = last.parse::<u32>().unwrap() - first.parse::<u32>().unwrap() + 1;
    format!("{} of {registers}", &words[0][2..6])
}

#[test]
#[ignore = "needs clang"]
fn tool_a_generic_target_has_the_matrix_instruction_of_its_members() {
    for (arch, expected) in [
        ("gfx9-4-generic", "mfma of 2"),
        ("gfx11-generic", "wmma of 8"),
        ("gfx1151", "wmma of 8"),
        ("gfx12-generic", "wmma of 4"),
        ("gfx10-3-generic", "none"),
        ("gfx1250", "none"),
    ] {
        assert_eq!(matrix_instruction(&installed::clang(), arch), expected, "{arch}");
    }
}

#[test]
#[ignore = "needs clang 18"]
fn tool_clang_18_builds_votes_and_products_at_both_wave_sizes() {
    for (arch, expected) in [("gfx942", "mfma of 2"), ("gfx1030", "none"), ("gfx1100", "wmma of 8")]
    {
        assert_eq!(matrix_instruction(&installed::clang_18(), arch), expected, "{arch}");
    }
}

/// The errors in `code`, with no build around the compiler to refuse anything first.
fn errors(compiler: &Path, flags: &[&str], code: &str) -> String {
    let mut file = NamedTempFile::new().unwrap();
    write!(file, "#include <tilekit/mma.hpp>\n{code}").unwrap();
    let mut command = Command::new(compiler);
    command.args("-x hip -std=c++17 -fsyntax-only --cuda-device-only".split(' '));
    command
        .args(["-nogpuinc", "-nogpulib", "-w", "-I"])
        .arg(workspace::root().join("device/include"));
    String::from_utf8(command.args(flags).arg(file.path()).output().unwrap().stderr).unwrap()
}

/// Clang 22 lacks these targets, so a sibling poses as each.
#[test]
#[ignore = "needs clang"]
fn tool_gfx117x_has_the_layout_of_gfx12() {
    let code = "static_assert(__is_same(tilekit::NativeLayout<f16>, tilekit::layouts::WmmaGfx12));";
    for name in ["-D__gfx1170__", "-D__gfx11_7_generic__"] {
        let flags = ["--offload-arch=gfx1151", "-U__gfx1151__", name];
        assert_eq!(errors(&installed::clang(), &flags, code), "", "{name}");
    }
}

/// hipRTC brings a clang of its own.
#[test]
#[ignore = "needs clang 18"]
fn tool_the_headers_refuse_clang_18_for_gfx12() {
    let errors = errors(&installed::clang_18(), &["--offload-arch=gfx1200"], "");
    assert!(errors.contains("clang 18 gives gfx12's atomics no scope"), "{errors}");
}
