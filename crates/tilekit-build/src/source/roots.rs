//! The root files of a package's crates, by cargo's rules.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

/// The kinds of target besides the library, and the folders in which cargo finds them.
const TARGETS: [(&str, &str); 4] =
    [("bin", "src/bin"), ("example", "examples"), ("test", "tests"), ("bench", "benches")];

pub struct Roots {
    /// The name by which the others know the library.
    pub library_name: String,
    pub library: PathBuf,
    pub others: BTreeSet<PathBuf>,
}

impl Roots {
    pub fn of(package: &Path, package_name: &str) -> Self {
        // Cargo has accepted the manifest, or there would be no build.
        let text = fs::read_to_string(package.join("Cargo.toml")).unwrap_or_default();
        let manifest = DeTable::parse(&text).map(|table| table.into_inner()).unwrap_or_default();
        let table = |name: &str| manifest.get(name).map(|value| value.get_ref());
        let library = |key| table("lib").and_then(|library| text_at(library, key));

        let mut others = BTreeSet::from([package.join("src/main.rs")]);
        for (kind, folder) in TARGETS {
            let listed = table(kind).and_then(DeValue::as_array).into_iter().flatten();
            let paths = listed.filter_map(|target| text_at(target.get_ref(), "path"));
            others.extend(paths.map(|path| package.join(path)));
            let found = fs::read_dir(package.join(folder)).into_iter().flatten().flatten();
            others.extend(found.map(|entry| match entry.path() {
                file if file.extension().is_some_and(|extension| extension == "rs") => file,
                folder => folder.join("main.rs"),
            }));
        }
        others.retain(|root| root.is_file());
        Self {
            library_name: library("name").unwrap_or(package_name).replace('-', "_"),
            library: package.join(library("path").unwrap_or("src/lib.rs")),
            others,
        }
    }
}

fn text_at<'a>(table: &'a DeValue<'_>, key: &str) -> Option<&'a str> {
    table.get(key)?.get_ref().as_str()
}
