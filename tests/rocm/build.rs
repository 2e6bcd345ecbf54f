//! Compiles the kernels, and tells the tests where tilekit's own translation units are.

fn main() {
    tilekit_build::compile();
    let outline = std::env::var("DEP_TILEKIT_OUTLINE").expect("tilekit's build sets it");
    println!("cargo::rustc-env=TILEKIT_OUTLINE={outline}");
}
