//! Where the tools are: a variable says, or else Debian's place.

use std::path::PathBuf;
use std::process::Command;

use crate::process::output_of;

fn place(variable: &str, usual: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or(usual.into()).into()
}

pub fn clang() -> PathBuf {
    place("TILEKIT_TEST_CLANG", "clang++-22")
}

pub fn clang_18() -> PathBuf {
    place("TILEKIT_TEST_CLANG_18", "clang++-18")
}

pub fn nvcc() -> PathBuf {
    place("NVCC", "nvcc")
}

pub fn nvcc_12_0() -> PathBuf {
    place("TILEKIT_TEST_NVCC_12_0", "/usr/local/cuda-12.0/bin/nvcc")
}

pub fn hipcc() -> PathBuf {
    place("TILEKIT_TEST_HIPCC", "hipcc")
}

pub fn hip_headers() -> PathBuf {
    place("TILEKIT_TEST_HIP_INCLUDE", "/usr/include")
}

pub fn hip_5_libraries() -> PathBuf {
    place("TILEKIT_TEST_HIP5_LIB", "/usr/lib/x86_64-linux-gnu")
}

pub fn hip_6_libraries() -> PathBuf {
    place("TILEKIT_TEST_HIP6_LIB", "/opt/rocm/lib")
}

/// A program of the same LLVM as [`clang`].
pub fn llvm(tool: &str) -> Command {
    Command::new(output_of(Command::new(clang()).arg(format!("-print-prog-name={tool}"))).trim())
}

/// A program of the same toolkit as `NVCC`.
pub fn cuda(tool: &str) -> Command {
    let program = nvcc().with_file_name(tool);
    let mut command = Command::new(&program);
    // cuobjdump seeks nvdisasm in `PATH` otherwise.
    if let Some(folder) = program.parent().filter(|folder| folder.is_dir()) {
        command.env("NVDISASM_PATH", folder);
    }
    command
}
