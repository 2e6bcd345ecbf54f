//! The checker's rules, which tilekit's own build links. They run at every access of a kernel, so they
//! are optimised in every profile.

use std::fs;
use std::path::PathBuf;

use tilekit_compile::{Cache, Unit, host};

use crate::Error;
use crate::output::embedded;
use crate::package::Package;

const FOLDER: &str = "src/backend/cpu/checker/core";

/// Compiles them or finds them in the cache, and gives the object file.
pub fn checker_object() -> Result<PathBuf, Error> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let package = Package::from_env()?;
    let folders = vec![
        ("tilekit".into(), package.include.join("tilekit")),
        ("core".into(), package.folder.join(FOLDER)),
    ];
    let unit = Unit { text: "#include \"core/checker.cpp\"\n".into(), folders, ..Unit::default() };
    let cache = Cache::open(crate::cache_folder())?;
    let product = cache.compile(&host::object_compiler()?, &unit, &embedded::includes(&unit))?;
    let path = package.out_dir.join("checker.o");
    fs::write(&path, product.image).map_err(Error::at(path.clone()))?;
    Ok(path)
}
