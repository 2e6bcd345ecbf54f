//! Builds every kernel of every package, and lists what came of it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tilekit_compile::Unit;
use walkdir::WalkDir;

use crate::process::output_of;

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
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("gpu-images"));
    cargo.env("TILEKIT_CUDA_ARCHS", "").env("TILEKIT_ROCM_ARCHS", "");
    (TURN.lock().unwrap_or_else(PoisonError::into_inner), cargo)
}

/// An entry as the Rust side knows it.
#[derive(Debug, Clone)]
pub struct Entry {
    pub kernel: String,
    pub symbol: String,
    pub args_bytes: u64,
    pub max_threads: u64,
}

#[derive(Debug)]
pub struct Image {
    pub is_built_in: bool,
    pub file: PathBuf,
    pub arch: String,
    pub entries: Vec<Entry>,
}

impl Image {
    /// Its file's name has those of its functor, its skeleton and its pipeline.
    pub fn is_of(&self, name: &str) -> bool {
        self.file.file_name().unwrap().to_string_lossy().contains(name)
    }

    /// The source of a built-in one.
    pub fn unit(&self) -> Unit {
        let mut unit = unit("");
        unit.text = fs::read_to_string(self.file.with_extension("").with_extension("cpp")).unwrap();
        unit.folders.push(("device".into(), root().join("device")));
        unit
    }
}

/// The entries of one of GEMM's or attention's kernels for 16-bit inputs, each with its image and that type.
pub fn products<'a>(
    images: &'a [Image],
    kernel: &'a str,
) -> impl Iterator<Item = (&'a Image, &'a Entry, &'static str)> {
    let name = format!("{kernel}-");
    let images = images.iter().filter(move |image| image.is_of(&name));
    images.flat_map(|image| image.entries.iter().map(move |entry| (image, entry))).filter_map(
        move |(image, entry)| {
            let is_of = |element: &&str| {
                let words = Vec::from_iter(entry.kernel.split(['<', ',', '>']).take(2));
                words == ["Linear", element] || words == [kernel, element]
            };
            Some((image, entry, ["f16", "bf16"].into_iter().find(is_of)?))
        },
    )
}

/// The name of each package of the workspace that builds kernels, by its id.
fn packages_with_kernels() -> BTreeMap<String, String> {
    let metadata = output_of(cargo("metadata").1.args(["--no-deps", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let builds_kernels = |package: &&Value| {
        let mut dependencies = package["dependencies"].as_array().unwrap().iter();
        dependencies.any(|on| on["name"] == "tilekit-build" && on["kind"] == "build")
    };
    let packages = metadata["packages"].as_array().unwrap().iter().filter(builds_kernels);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    packages.map(|package| (text(&package["id"]), text(&package["name"]))).collect()
}

fn gpu_images(folder: &Path, is_built_in: bool) -> impl Iterator<Item = Image> {
    let mut images = BTreeMap::new();
    for row in fs::read_to_string(folder.join("entries.tsv")).unwrap().lines().skip(1) {
        let row: Vec<_> = row.split('\t').collect();
        let [file, arch, kernel, symbol, args_bytes, max_threads, ..] = row[..] else {
            panic!("{row:?} has too few columns")
        };
        let file = folder.join(file);
        let image = Image { is_built_in, file: file.clone(), arch: arch.into(), entries: vec![] };
        images.entry(file).or_insert(image).entries.push(Entry {
            kernel: kernel.into(),
            symbol: symbol.into(),
            args_bytes: args_bytes.parse().unwrap(),
            max_threads: max_threads.parse().unwrap(),
        });
    }
    images.into_values().filter(|image| !image.arch.starts_with("cpu"))
}

/// An op family that `full` forgets, or an example outside the workspace, would go unchecked.
fn check_nothing_is_left_out(folders: &[PathBuf]) {
    let files = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let units: String = files
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension() == Some("cpp".as_ref()))
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    for (file, lines) in code_under(&["src", "examples"], "rs") {
        let named =
            lines.iter().filter_map(|line| line.split_once("source = \"")?.1.split_once('"'));
        for (header, _) in named.filter(|(header, _)| header.ends_with(".hpp")) {
            let is_built = units.contains(&format!("{header}\""));
            assert!(is_built, "{header}, of {}, is not in the workspace's build", file.display());
        }
    }
}

/// Gives `examine` the GPU images that these settings make.
pub fn with_images(settings: &[(&str, &OsStr)], examine: impl FnOnce(&[Image])) {
    let packages = packages_with_kernels();
    let (_turn, mut cargo) = cargo("check");
    cargo.args(packages.keys().flat_map(|id| ["--package", id]));
    cargo.args(["--features", "full", "--message-format=json-render-diagnostics"]);
    let (mut folders, mut images) = (Vec::new(), Vec::new());
    for line in output_of(cargo.envs(settings.iter().copied())).lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        let package = message["package_id"].as_str().and_then(|id| packages.get(id));
        if let (Some(package), Some(out_dir)) = (package, message["out_dir"].as_str()) {
            let folder = Path::new(out_dir).join("tilekit");
            images.extend(gpu_images(&folder, package == "tilekit"));
            folders.push(folder);
        }
    }
    check_nothing_is_left_out(&folders);
    for (kernel, is_built_in) in [("Words", false), ("VectorAdd<f32>", true)] {
        let images = images.iter().filter(|image| image.is_built_in == is_built_in);
        let mut entries = images.flat_map(|image| &image.entries);
        assert!(entries.any(|entry| entry.kernel.starts_with(kernel)), "{kernel} was not found");
    }
    let entries: usize = images.iter().map(|image| image.entries.len()).sum();
    println!("{entries} entries in {} images of {} packages", images.len(), packages.len());
    examine(&images);
}
