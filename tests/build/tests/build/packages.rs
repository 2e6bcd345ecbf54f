//! The guide's crate, with the tile GEMM in it, gets tilekit as its users will: from its packages, and from a git URL.

use std::fs;
use std::process::Command;

use crate::project::{Project, checkout, passes};

const CRATES: [&str; 5] =
    ["tilekit", "tilekit-build", "tilekit-compile", "tilekit-macros", "tilekit-model"];

const BUILT_IN: &str = "
#[test]
fn vector_add_adds() {
    use tilekit::{ops::*, prelude::*};
    let mut c = [0; 2];
    VectorAdd::run(VectorAddArgs::new(&[1, 2], &[3, 4], &mut c)).unwrap();
    assert_eq!(c, [4, 6]);
}

#[test]
fn the_tile_gemm_multiplies() -> tilekit::Result<()> {
    use {my_ops::matmul::*, tilekit::prelude::*};
    let (a, mut c) = ([f16::from_f32(3.0); 2], [f16::ZERO]);
    Matmul::run(MatmulArgs::new(a.view([1, 2])?, a.view([1, 2])?, c.view_mut([1, 1])?))?;
    assert_eq!(c, [f16::from_f32(18.0)]);
    Ok(())
}";

/// `source` takes the place of each `path`, and `more` ends the manifest.
fn the_kernels_run(project: &Project, source: &str, more: &str) {
    project.edit("Cargo.toml", r#"tilekit" }"#, r#"tilekit", features = ["tiles"] }"#);
    for name in ["device/matmul.hpp", "src/matmul.rs"] {
        project.write(
            name,
            &fs::read_to_string(checkout().join("examples/tile-kernels").join(name)).unwrap(),
        );
    }
    project.edit("src/lib.rs", "pub mod scale;", "pub mod matmul;\npub mod scale;");
    for path in ["../tilekit", "../tilekit", "../tilekit/crates/tilekit-build"] {
        project.edit("Cargo.toml", &format!("path = {path:?}"), source);
    }
    project.write("Cargo.toml", &(project.read("Cargo.toml") + more));
    project.write("tests/built_in.rs", BUILT_IN);
    // Offline, cargo will not even read a local repository.
    passes(Command::new(env!("CARGO")).arg("fetch").current_dir(&project.folder));
    let output = passes(project.cargo("test").env("TILEKIT_CUDA_ARCHS", "90a"));
    for test in ["vector_add_adds", "the_tile_gemm_multiplies", "scale_matches_its_reference"] {
        assert!(output.contains(&format!("{test} ... ok")), "{output}");
    }
}

#[test]
#[ignore = "needs nvcc, and builds the library again"]
fn tool_a_crate_builds_from_the_packages() {
    let (project, version) = (Project::new(), env!("CARGO_PKG_VERSION"));
    let target = tempfile::tempdir().unwrap();
    let packaged = target.path().join("package");
    // The build below is the verification.
    let mut package = project.cargo("package --allow-dirty --no-verify");
    package.env("CARGO_TARGET_DIR", target.path());
    passes(package.args(CRATES.map(|name| format!("--package={name}"))).current_dir(checkout()));

    // Apart from the checkout, so that a file which a package lacks is not found there.
    let unpacked = project.folder.with_file_name("packages");
    fs::remove_dir_all(&unpacked).ok();
    fs::create_dir(&unpacked).unwrap();
    let mut patches = String::from("[patch.crates-io]\n");
    for name in CRATES {
        let folder = format!("{name}-{version}");
        // Cargo goes by a file's time, which in a package is always the same.
        passes(
            Command::new("tar")
                .arg("-xmf")
                .arg(packaged.join(format!("{folder}.crate")))
                .current_dir(&unpacked),
        );
        assert!(unpacked.join(&folder).join("LICENSE-MIT").is_file(), "{name} has no licence");
        patches += &format!("{name} = {{ path = \"../packages/{folder}\" }}\n");
    }
    the_kernels_run(&project, &format!("version = {version:?}"), &patches);
}

#[test]
#[ignore = "needs nvcc and git, and builds the last commit"]
fn tool_a_crate_builds_from_a_git_url() {
    let url = format!("file://{}", checkout().display());
    the_kernels_run(&Project::new(), &format!("git = {url:?}"), "");
}
