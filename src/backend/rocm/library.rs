//! Finds HIP's runtime library when the program runs.

use std::env;
use std::path::{Path, PathBuf};

use super::api::Api;
use crate::backend::loader;

const NAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

/// Fails with the cause and the fix.
pub fn load() -> Result<Api, String> {
    loader::check_vendor_libraries()?;
    // PyTorch's wheel brings a runtime of its own, whose handles would mean nothing to a second one.
    for path in loader::find_loaded("libamdhip64").into_iter().chain(installed()) {
        // SAFETY: HIP's initializers have no preconditions.
        let library = match unsafe { loader::open(&path) } {
            Ok(library) => Box::leak(Box::new(library)),
            // The loader names the file that it misses, which may be one that HIP needs.
            Err(cause) if cause.starts_with(&format!("{}: cannot open", path.display())) => {
                continue;
            }
            Err(cause) => {
                return Err(format!("{} does not load ({cause}); reinstall ROCm", path.display()));
            }
        };
        // SAFETY: the library has HIP's name, and was leaked.
        return unsafe { Api::from_library(library) }.map_err(|function| {
            format!("{} has no `{function}`; install ROCm 5.2 or later", path.display())
        });
    }
    Err("HIP's runtime (libamdhip64.so.7, .6 or .5) is not installed; install ROCm, or set \
         ROCM_PATH to where it is"
        .into())
}

/// Where it may be, the best first.
fn installed() -> impl Iterator<Item = PathBuf> {
    let rocm = env::var_os("ROCM_PATH").filter(|root| !root.is_empty());
    // With no folder, the loader searches its own.
    let usual = [PathBuf::new(), "/opt/rocm/lib".into()];
    let folders = rocm.map(|root| Path::new(&root).join("lib")).into_iter().chain(usual);
    folders.flat_map(|folder| NAMES.map(|name| folder.join(name)))
}
