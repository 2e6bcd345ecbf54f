//! Where a relative path in a setting starts.

use std::path::{Path, PathBuf};
use std::{env, fs};

pub(crate) fn in_build_script() -> bool {
    env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
}

/// The current folder, or in a build script cargo's: the script itself runs in its package's.
pub fn users_folder() -> PathBuf {
    if !in_build_script() {
        return env::current_dir().unwrap_or_default();
    }
    // Only a shell keeps `PWD` true.
    let cargos = fs::read_link(format!("/proc/{}/cwd", std::os::unix::process::parent_id()));
    cargos.unwrap_or_else(|_| env::var_os("PWD").unwrap_or_default().into())
}

/// Runs `work` in the [`users_folder`], for the `cc` crate, which reads `CXX` and `CXXFLAGS` itself.
pub fn in_users_folder<T>(work: impl FnOnce() -> T) -> T {
    let Some(own) = env::current_dir().ok().filter(|_| in_build_script()) else { return work() };
    env::set_current_dir(users_folder()).ok();
    let outcome = work();
    env::set_current_dir(own).ok();
    outcome
}

/// The folder that a relative path starts from, and a name for a link to it. It is the user's,
/// unless only the package's has such a path.
pub(super) fn start_of(path: &Path) -> (&'static str, PathBuf) {
    let users = users_folder();
    match env::var_os("CARGO_MANIFEST_DIR").filter(|_| in_build_script()).map(PathBuf::from) {
        Some(package) if !users.join(path).exists() && package.join(path).exists() => {
            ("tilekit-manifest-dir", package)
        }
        _ => ("tilekit-cwd", users),
    }
}

/// A path from a setting, made absolute.
pub fn anchored(path: &Path) -> PathBuf {
    if path.is_absolute() { path.into() } else { start_of(path).1.join(path) }
}
