//! Every kernel of every package, for any target.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use built_units::{BuiltUnit, Entry, sample, units_in};
use rayon::prelude::*;
use serde_json::Value;
use tempfile::{NamedTempFile, TempPath};
use tilekit_compile::includes::Includes;
use tilekit_compile::{Cache, Compiler, Unit, cache_folder};

use crate::process::output_of;
use crate::workspace::{self, code_under};

/// A unit of the workspace.
pub struct Source {
    pub is_built_in: bool,
    pub unit: BuiltUnit,
    pub sample: BuiltUnit,
    /// Its package's `device`.
    headers: PathBuf,
    /// Where its build wrote.
    folder: PathBuf,
}

pub struct Image {
    pub source: &'static Source,
    pub file: TempPath,
    pub arch: String,
    pub entries: Vec<Entry>,
}

impl Source {
    /// Whether that names its functor, its skeleton or its pipeline.
    pub fn is_of(&self, name: &str) -> bool {
        self.unit.stem.contains(name)
    }

    /// Whether it is a user's functor in a skeleton that a built-in one has tried. Attention has code that
    /// only a user's reaches.
    pub fn is_covered(&self) -> bool {
        let is_alike = |it: &Source| it.is_built_in && it.unit.skeleton() == self.unit.skeleton();
        let is_attention = self.is_of("ServingTiles") || self.is_of("StagedDecode");
        !self.is_built_in && !is_attention && sources().iter().any(is_alike)
    }

    /// That of the inputs, if the entry is of this kernel of GEMM or attention, and they have 16 bits.
    pub fn product_type(&self, entry: &Entry, kernel: &str) -> Option<&'static str> {
        let words = Vec::from_iter(entry.kernel.split(['<', ',', '>']).take(2));
        // The portable attention of the widths that every target has.
        let is_usual = self.is_of("Multistage")
            && [" 64>", " 128>"].iter().any(|width| entry.kernel.ends_with(width));
        let is_of = |element: &&str| {
            (words == ["UnchangedScores", element] && is_usual)
                || words == ["Linear", element]
                || words == [kernel, element]
        };
        ["f16", "bf16"].into_iter().find(is_of).filter(|_| self.is_of(&format!("{kernel}-")))
    }

    /// Of some of its entries.
    pub fn compile(&'static self, compiler: &dyn Compiler, part: &BuiltUnit) -> Image {
        static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::open(cache_folder()).unwrap());
        let mut unit = Unit { text: part.text.clone(), ..workspace::unit("") };
        unit.folders.push(("device".into(), self.headers.clone()));
        let own = |name: &Path| unit.locate(name).filter(|_| !name.starts_with("tilekit"));
        let product = CACHE.compile(compiler, &unit, &Includes::of(&unit.text, &["".into()], own));
        let arch = compiler.arch();
        let product = product.unwrap_or_else(|why| panic!("{} for {arch}: {why}", self.unit.stem));
        self.image(arch, &product.image, part.entries.clone())
    }

    /// The workspace's own image, if it was built for that target.
    pub fn built(&'static self, arch: &str) -> Option<Image> {
        let bytes = fs::read(self.folder.join(format!("{}.{arch}.image", self.unit.stem))).ok()?;
        Some(self.image(arch, &bytes, self.unit.entries.clone()))
    }

    fn image(&'static self, arch: &str, bytes: &[u8], entries: Vec<Entry>) -> Image {
        let file = NamedTempFile::new().unwrap().into_temp_path();
        fs::write(&file, bytes).unwrap();
        Image { source: self, file, arch: arch.into(), entries }
    }
}

/// What a compiler's `select` asks for the settings that it lacks.
pub fn settings<'a>(all: &'a [(&str, &OsStr)]) -> impl Fn(&str) -> Option<std::ffi::OsString> + 'a {
    |name| all.iter().find(|it| it.0 == name).map(|it| it.1.into())
}

/// What `image` makes of each unit that a compiler's target has.
pub fn for_each_target(
    compilers: &[Box<dyn Compiler>],
    image: impl Fn(&'static Source, &dyn Compiler) -> Option<Image> + Sync,
) -> Vec<Image> {
    let jobs = compilers.iter().flat_map(|compiler| {
        let own = sources().iter().filter(|it| it.unit.is_for(compiler.arch()));
        own.map(move |source| (source, &**compiler))
    });
    let jobs = Vec::from_iter(jobs).into_par_iter().with_max_len(1);
    jobs.filter_map(|(source, compiler)| image(source, compiler)).collect()
}

/// The entries of one of GEMM's or attention's kernels for 16-bit inputs, each with its image and that type.
pub fn products<'a>(
    images: &'a [Image],
    kernel: &'a str,
) -> impl Iterator<Item = (&'a Image, &'a Entry, &'static str)> {
    let entries = images.iter().flat_map(|image| image.entries.iter().map(move |it| (image, it)));
    entries.filter_map(move |(image, entry)| {
        Some((image, entry, image.source.product_type(entry, kernel)?))
    })
}

/// In the folder and with the settings that built these tests, so that it compiles nothing twice.
fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg(subcommand).current_dir(workspace::root());
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo
}

fn sources() -> &'static [Source] {
    static ALL: LazyLock<Vec<Source>> = LazyLock::new(|| {
        let metadata = output_of(cargo("metadata").args(["--no-deps", "--format-version=1"]));
        let metadata: Value = serde_json::from_str(&metadata).unwrap();
        let packages = metadata["packages"].as_array().unwrap().iter();
        let packages = BTreeMap::from_iter(packages.map(|it| (it["id"].as_str(), it)));
        let flags = "--workspace --features full --message-format=json-render-diagnostics";
        let mut sources = Vec::new();
        for line in output_of(cargo("check").args(flags.split(' '))).lines() {
            let message: Value = serde_json::from_str(line).unwrap();
            let package = packages.get(&message["package_id"].as_str());
            let folder = message["out_dir"].as_str().map(|it| Path::new(it).join("tilekit"));
            if let Some((package, folder)) = package.zip(folder.filter(|it| it.is_dir())) {
                let manifest = Path::new(package["manifest_path"].as_str().unwrap());
                sources.extend(units_in(&folder).into_iter().map(|unit| Source {
                    is_built_in: package["name"] == "tilekit",
                    sample: BuiltUnit::default(),
                    unit,
                    headers: manifest.with_file_name("device"),
                    folder: folder.clone(),
                }));
            }
        }
        check_nothing_is_left_out(&sources);
        sources.sort_by_key(|it| !it.is_built_in);
        let samples = sample(sources.iter().map(|it| &it.unit));
        sources.iter_mut().zip(samples).for_each(|(source, own)| source.sample = own);
        sources
    });
    &ALL
}

/// An op family that `full` forgets, or an example outside the workspace, would go unchecked.
fn check_nothing_is_left_out(sources: &[Source]) {
    for (file, lines) in code_under(&["src", "examples"], "rs") {
        let named =
            lines.iter().filter_map(|line| line.split_once("source = \"")?.1.split_once('"'));
        for (header, _) in named.filter(|(header, _)| header.ends_with(".hpp")) {
            let is_built = sources.iter().any(|it| it.unit.text.contains(&format!("{header}\"")));
            assert!(is_built, "{header}, of {}, is not in the workspace's build", file.display());
        }
    }
    for (name, is_built_in) in [("Words", false), ("VectorAdd", true)] {
        let is_found = sources.iter().any(|it| it.is_built_in == is_built_in && it.is_of(name));
        assert!(is_found, "{name} was not found");
    }
}
