//! The project's files, and second builds of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tilekit_compile::Unit;
use walkdir::WalkDir;

/// A functor's body over `void* data` that needs more registers than a block of 1,024 has.
pub const HOLDS_200_FLOATS: &str = r#"
    volatile float* x = static_cast<float*>(data);
    float held[200];
    _Pragma("unroll") for (int i = 0; i < 200; ++i) held[i] = x[threadIdx.x];
    _Pragma("unroll") for (int i = 200; i-- > 0;) x[threadIdx.x] = held[i];"#;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Each file with this extension under top folders of the project, and its lines but for comments.
pub fn code_under(folders: &[&str], extension: &str) -> Vec<(PathBuf, Vec<String>)> {
    let files = WalkDir::new(root()).into_iter().filter_entry(|entry| match entry.depth() {
        1 => folders.iter().any(|folder| entry.file_name() == *folder),
        _ => entry.file_name() != "target",
    });
    let files = files.map(|entry| entry.unwrap().into_path());
    let read = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let code = text.lines().map(|line| line.split("//").next().unwrap().to_owned());
        (file, code.collect())
    };
    files.filter(|file| file.extension() == Some(extension.as_ref())).map(read).collect()
}

/// Device code that may use tilekit's headers.
pub fn unit(code: &str) -> Unit {
    let folders = vec![("tilekit".into(), root().join("device/include/tilekit"))];
    Unit { text: format!("#include <tilekit/tilekit.hpp>\n{code}"), folders, ..Unit::default() }
}

/// Cargo with no GPU compilers, in a target folder that is the caller's while it holds the guard.
pub fn cargo(subcommand: &str) -> (MutexGuard<'static, ()>, Command) {
    static TURN: Mutex<()> = Mutex::new(());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg(subcommand).current_dir(root());
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("second-build"));
    cargo.env("TILEKIT_CUDA_ARCHS", "").env("TILEKIT_ROCM_ARCHS", "");
    (TURN.lock().unwrap_or_else(PoisonError::into_inner), cargo)
}
