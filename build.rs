//! Compiles the built-in ops, as any user's package compiles its own.

fn main() {
    tilekit_build::compile();
    #[cfg(feature = "testing")]
    compile_checker();
}

/// The checker's rules run at every access of a kernel, so they are optimised in every profile.
#[cfg(feature = "testing")]
fn compile_checker() {
    const CORE: &str = "src/backend/cpu/checker/core";
    println!("cargo::rerun-if-changed={CORE}");
    let package = std::env::current_dir().expect("cargo runs the script in the package");
    let files =
        std::fs::read_dir(package.join(CORE)).expect("the package holds the checker").flatten();
    let sources =
        files.map(|file| file.path()).filter(|path| path.extension() == Some("cpp".as_ref()));
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++17")
        .opt_level(2)
        .debug(false)
        .extra_warnings(false)
        .include(package.join("device/include"))
        .files(sources);
    tilekit_build::__private::in_users_folder(|| build.compile("tilekit_checker"));
}
