//! The compilers of each platform, or why it has none.

use std::env;

use tilekit_compile::settings::{CLANG_OVERRIDES, SEARCH_PATHS};
use tilekit_compile::{Compiler, hip, host, nvcc};

use crate::Error;

/// The variables that choose the compilers, besides those that `cc` watches itself.
pub fn settings(toolchains: &[Toolchain]) -> Vec<&'static str> {
    let mut compilers = toolchains.iter().flat_map(|toolchain| &toolchain.compilers);
    let is_relative = compilers.any(|compiler| compiler.settings().has_relative_paths);
    let others = ["DOCS_RS", CLANG_OVERRIDES].into_iter().chain(is_relative.then_some("PWD"));
    let lists = [nvcc::SETTINGS, &nvcc::PROFILE_SETTINGS, &hip::SETTINGS, &SEARCH_PATHS];
    lists.concat().into_iter().chain(others).collect()
}

/// One platform's compilers.
pub struct Toolchain {
    /// The variant of `tilekit::Platform`.
    pub platform: &'static str,
    /// One for each architecture.
    pub compilers: Vec<Box<dyn Compiler>>,
    /// What to tell the user at run time if there are none.
    pub absence: String,
}

/// The host's comes first, so that a mistake in C++ is reported in the quickest compiler's words.
pub fn find(checked_too: bool) -> Result<Vec<Toolchain>, Error> {
    if env::var_os("DOCS_RS").is_some() {
        let absence = "DOCS_RS was set when it was built, so nothing was compiled";
        let none =
            |platform| Toolchain { platform, compilers: Vec::new(), absence: absence.into() };
        return Ok(["Cpu", "Cuda", "Rocm"].map(none).into());
    }
    Ok(vec![
        Toolchain { platform: "Cpu", compilers: host::compilers(checked_too)?, absence: "".into() },
        Toolchain {
            platform: "Cuda",
            compilers: nvcc::compilers()?,
            absence: absence("TILEKIT_CUDA_ARCHS", "nvcc", "NVCC"),
        },
        Toolchain {
            platform: "Rocm",
            compilers: hip::compilers()?,
            absence: absence("TILEKIT_ROCM_ARCHS", "hipcc or AMDGPU clang", "HIPCC"),
        },
    ])
}

fn absence(archs: &str, program: &str, variable: &str) -> String {
    match env::var_os(archs) {
        Some(_) => format!("{archs} was empty when it was built; unset it and rebuild"),
        None => {
            format!("the build found no {program}; install it, set {variable} to it and rebuild")
        }
    }
}

impl Toolchain {
    /// Whether a kernel's `archs` allow an architecture of this platform.
    pub fn allows(&self, archs: &[String], arch: &str) -> bool {
        tilekit_model::archs::allow(archs, self.platform, arch)
    }
}
