//! The built-in ops, compiled as a user's crate.

use std::fs;
use std::path::PathBuf;

use crate::project::{Project, checkout};

/// Its errors, but for those that say that no build script has compiled its C++.
fn errors_of_ops_with(extra: &str) -> Vec<String> {
    let project = Project::new();
    let features = [
        "elementwise",
        "reduce",
        "norm",
        "select",
        "random",
        "tiles",
        "gemm",
        "attention",
        "quant",
        "moe",
        "backward",
        "conv",
    ];
    let manifest = format!(
        "[package]\nname = 'my_ops'\nedition = '2024'\nbuild = false\nautotests = false\n\
         [features]\ndefault = {features:?}\n{}\
         [dependencies]\ntilekit = {{ path = '../tilekit', features = {features:?} }}\n\
         bytemuck = '1'\nmatrixmultiply = '0.3'\nnum-traits = '0.2'\nsmallvec = '1'\n",
        String::from_iter(features.map(|name| format!("{name} = []\n"))),
    );
    project.write("Cargo.toml", &manifest);
    let ops = fs::canonicalize(checkout().join("src/ops/mod.rs")).unwrap();
    project.write(
        "src/lib.rs",
        &format!("pub use tilekit::*;\n#[path = {ops:?}]\npub mod ops;\n{extra}"),
    );
    // With the workspace's compiler, every family's kernels are in the cache.
    let mut cargo = project.cargo("check --lib --message-format=short");
    let output = cargo.env_remove("CXX").output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(text.contains("nothing compiles"), "{text}");
    let is_expected =
        |line: &&str| ["nothing compiles", "could not compile"].iter().any(|it| line.contains(it));
    text.lines()
        .filter(|line| line.contains("error") && !is_expected(line))
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "builds every family again"]
fn tool_the_built_in_ops_use_the_public_api_alone() {
    let planted = "pub fn door(stream: &Stream) { let _ = stream.refuse_in_capture(\"\"); }";
    let errors = errors_of_ops_with(planted);
    assert!(
        matches!(&errors[..], [only] if only.contains("`refuse_in_capture` is private")),
        "{errors:#?}"
    );
}

/// Outside `tilekit::detail`, C++ reaches its names only by saying so.
#[test]
fn the_built_in_functors_and_the_skeletons_use_the_public_headers_alone() {
    let paths_in = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let names = [
        "basic",
        "elementwise",
        "reduce",
        "norm",
        "select",
        "gemm",
        "attention",
        "quant",
        "backward",
        "conv",
    ];
    let skeletons = names.map(|family| checkout().join("device/include/tilekit").join(family));
    let families = paths_in(checkout().join("device/ops")).chain(skeletons);
    let files = Vec::from_iter(families.flat_map(paths_in));
    assert!(files.len() > 40);
    for path in files {
        for line in fs::read_to_string(&path).unwrap().lines() {
            // One skeleton may use another, which is held to the same.
            let is_inner = ["#include <tilekit/", "#include \"../"].iter().any(|start| {
                let folder = line.strip_prefix(start).and_then(|it| it.split_once('/'));
                folder.is_some_and(|(folder, _)| !names.contains(&folder))
            });
            let is_private = is_inner || line.to_lowercase().contains("detail");
            assert!(!is_private, "{}: {line}", path.display());
        }
    }
}
