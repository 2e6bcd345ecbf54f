//! What users see when they build.

mod errors;
mod manual;
mod packages;
mod project;
mod public_api;
mod rebuilds;

#[test]
#[ignore = "builds the library again"]
fn tool_misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("misuse/*.rs");
}
