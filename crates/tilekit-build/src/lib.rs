//! Compiles a package's tilekit kernels. The whole `build.rs` is:
//!
//! ```no_run
//! # #![allow(clippy::needless_doctest_main)]
//! fn main() {
//!     tilekit_build::compile();
//! }
//! ```
//!
//! [`compile`] is this crate's whole API. Use the same version of it as of `tilekit`.

mod build;
mod checker;
mod error;
mod images;
mod output;
mod package;
mod parallel;
mod plan;
mod source;
mod toolchains;
mod watch;

use std::env;
use std::path::PathBuf;

use tilekit_compile::settings::users_folder;

use self::build::{Build, OUTLINE};
use self::error::Error;
use self::package::Package;

/// The build without cargo around it, for tilekit's own tests. It is not stable.
#[doc(hidden)]
pub mod __private {
    pub use tilekit_compile::settings::in_users_folder;

    pub use crate::build::Build;
    pub use crate::checker::checker_object;
    pub use crate::error::Error;
    pub use crate::package::Package;
    pub use crate::source::Cfg;
    pub use crate::toolchains::Toolchain;
}

/// Names the package whose folder gets a `compile_commands.json`.
const EDITOR: &str = "TILEKIT_EDITOR";

/// Compiles every `#[kernel]` and `#[functor]` of the package, for the CPU and for each GPU
/// platform whose compiler is found.
///
/// It reads the package's Rust source, writes the C++ twins of the kernels' arguments, and leaves
/// the images in `OUT_DIR`, where the attributes pick them up. On failure it prints the cause and
/// ends the build script.
///
/// | Variable | Meaning |
/// |---|---|
/// | `NVCC`, `HIPCC` | The compiler; else it is sought in `CUDA_PATH` or `ROCM_PATH`, then `PATH`. |
/// | `TILEKIT_CUDA_ARCHS`, `TILEKIT_ROCM_ARCHS` | Such as `80,90a` and `gfx942`; empty for none. |
/// | `TILEKIT_NVCC_FLAGS`, `TILEKIT_HIPCC_FLAGS` | More flags. |
/// | `CXX`, `CXXFLAGS` | The compiler for the CPU devices, and more flags for it. |
/// | `TILEKIT_CACHE_DIR` | Where compiled kernels are kept between builds. |
/// | `TILEKIT_CACHE_SIZE` | The most that they may take, such as `500M`; 1 GiB by default. |
/// | `TILEKIT_EMBED_SOURCE` | `0` leaves out the source from which other cards' code is compiled at run time. |
/// | `TILEKIT_EDITOR` | The name of a package whose folder gets a `compile_commands.json`. |
pub fn compile() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn cache_folder() -> Option<PathBuf> {
    tilekit_compile::cache_folder().map(|folder| users_folder().join(folder))
}

fn run() -> Result<(), Error> {
    // SAFETY: cargo hands the jobserver's descriptors to a build script open, and nothing in one
    // has reason to close them. The client works on duplicates.
    let jobserver = unsafe { jobserver::Client::from_env() };
    let package = Package::from_env()?;
    let build = Build {
        toolchains: toolchains::find(package.testing)?,
        cache_folder: cache_folder(),
        for_editor: env::var(EDITOR).is_ok_and(|name| name == package.name),
        jobserver,
        package,
    };
    for input in build.run()? {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    for setting in toolchains::settings(&build.toolchains)
        .into_iter()
        .chain([EDITOR, output::embedded::SETTING])
    {
        println!("cargo::rerun-if-env-changed={setting}");
    }
    if build.package.is_tilekit() {
        println!("cargo::metadata=include={}", build.package.include.display());
        println!("cargo::metadata=outline={}", build.output().join(OUTLINE).display());
        println!("cargo::metadata=testing={}", build.package.testing);
    }
    Ok(())
}
