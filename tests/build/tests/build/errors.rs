//! Build errors say where the mistake is, and what to do.

use crate::project::{Project, fails_saying};

const HEADER: &str = "device/scale.hpp";
const OP: &str = "src/scale.rs";

#[track_caller]
fn edit_fails(file: &str, old: &str, new: &str, parts: &[&str]) {
    let project = Project::new();
    project.edit(file, old, new);
    fails_saying(&mut project.cargo("test --no-run"), parts);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_cpp_error_is_at_the_users_line() {
    let line = Project::new().line_of(HEADER, "args.factor");
    edit_fails(HEADER, "args.factor", "undeclared", &[&format!("{HEADER}:{line}:"), "undeclared"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_field_that_is_renamed_on_one_side() {
    edit_fails(OP, "pub factor:", "pub gain:", &[HEADER, "no member named", "factor"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_field_with_no_twin() {
    edit_fails(
        OP,
        "pub factor: f32",
        "pub factor: String",
        &["String", "pass memory as a `Slice`"],
    );
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_constant_that_cannot_be_shared() {
    for (item, problem) in [
        ("static N: u32 = 1;", "`N` in `constants` is no `const` item"),
        ("const N: f32 = 1.0;", "`N` in `constants` is a `f32`"),
        ("const N: u32 = 7u32.pow(2);", "the build cannot work out"),
        ("const N: u32 = 300u32 as u8 as u32;", "the build took `N` for 300"),
    ] {
        edit_fails(OP, "#[kernel(", &format!("{item}\n#[kernel(constants = [N], "), &[problem]);
    }
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_missing_functor() {
    let help = "must define the struct `Scale<float>`";
    edit_fails(HEADER, "struct Scale ", "struct Scaler ", &[help, "functor = "]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_missing_header() {
    edit_fails(OP, HEADER, "device/scael.hpp", &["there is no file `device/scael.hpp`", OP]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_kernel_that_the_build_cannot_see() {
    let hidden = "#[cfg(test)]\npub mod scale;";
    edit_fails("src/lib.rs", "pub mod scale;", hidden, &["cannot see `Scale`", "cfg(test)"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_build_script_that_does_not_compile_kernels() {
    let project = Project::new();
    project.edit("build.rs", "tilekit_build::compile()", "");
    // Another version has an output folder that no earlier build has filled.
    project.edit("Cargo.toml", "edition", "version = \"9.0.0\"\nedition");
    fails_saying(&mut project.cargo("test --no-run"), &["tilekit_build::compile()"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_kernel_that_nobody_vouches_for() {
    edit_fails(OP, "unsafe impl", "impl", &["requires an `unsafe impl`"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_architectures_that_cannot_be_built() {
    let project = Project::new();
    let mut cargo = project.cargo("check");
    cargo.env("TILEKIT_CUDA_ARCHS", "90").env("NVCC", "/no/such/nvcc");
    fails_saying(&mut cargo, &["NVCC", "/no/such/nvcc"]);
}

#[test]
#[ignore = "needs nvcc, and builds the library again"]
fn tool_a_serialized_wgmma_names_the_kernel_and_the_fix() {
    let project = Project::new();
    let impatient = include_str!("../../../jit/tests/jit/serialized.cu");
    project.edit(HEADER, "template", &format!("{impatient}\ntemplate"));
    let call =
        "const {\n    Impatient{}({reinterpret_cast<float*>(args.y.data()), args.y.size()});";
    project.edit(HEADER, "& args) const {", &format!("& args) {call}"));
    let parts = ["wgmma instructions of `Scale<f32>` are serialized", "help: touch no accumulator"];
    fails_saying(project.cargo("check").env("TILEKIT_CUDA_ARCHS", "90a"), &parts);
}
