//! The guide and the README are right.

use std::process::Command;

use crate::project::{Project, fails_saying, files_in, passes};

const HEADER: &str = "device/scale.hpp";

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_the_guides_test_passes_and_then_catches_a_missing_bounds_test() {
    let project = Project::new();
    assert!(passes(&mut project.cargo("test")).contains("scale_matches_its_reference ... ok"));
    project.edit(HEADER, "if (i < args.y.size()) ", "");
    let line = format!("at device/scale.hpp:{}", project.line_of(HEADER, "args.y[i]"));
    let report =
        ["Scale<f32> read `x[1]`, past its 1 elements", &line, "smallest failing case: (1,"];
    fails_saying(&mut project.cargo("test"), &report);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_the_readmes_kernel_passes_the_guides_test() {
    let (project, files) = (Project::new(), files_in(include_str!("../../../../README.md")));
    assert_eq!(Vec::from_iter(files.iter().map(|(name, _)| *name)), [HEADER, "src/scale.rs"]);
    files.into_iter().for_each(|(name, text)| project.write(name, text));
    assert!(passes(&mut project.cargo("test")).contains("scale_matches_its_reference ... ok"));
}

#[test]
fn the_readmes_gemm_is_the_examples() {
    let example = include_str!("../../../../examples/tile-kernels/device/matmul.hpp");
    let (_, kernel) = example.split_once("using namespace tilekit;\n\n").unwrap();
    assert!(include_str!("../../../../README.md").contains(kernel));
}

#[test]
#[ignore = "needs clangd"]
fn tool_clangd_accepts_a_right_kernel_and_finds_a_mistyped_field() {
    let project = Project::new();
    passes(project.cargo("test --no-run").env("TILEKIT_EDITOR", "my_ops"));
    let mut clangd =
        Command::new(std::env::var("TILEKIT_TEST_CLANGD").unwrap_or("clangd-22".into()));
    // Its trial of each refactoring at each token says nothing about the kernel.
    clangd
        .args(["--check-locations=false", &format!("--check={HEADER}")])
        .current_dir(&project.folder);
    assert!(passes(&mut clangd).contains("0 errors"));
    project.edit(HEADER, "args.factor", "args.fcator");
    fails_saying(&mut clangd, &["fcator"]);
}
