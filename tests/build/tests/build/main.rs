//! What users see when they build.

mod errors;
mod manual;
mod packages;
mod project;
mod public_api;
mod rebuilds;

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("misuse/*.rs");
}
