//! Compiles the kernels, and tells the tests where tilekit's own translation units are.

const ARCHS: &str = "TILEKIT_ROCM_ARCHS";

fn main() {
    // One test has cards of two targets, whichever the library is built for.
    if let Some(archs) = std::env::var(ARCHS).ok().filter(|it| !it.is_empty()) {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var(ARCHS, format!("{archs},gfx942,gfx1100")) };
    }
    tilekit_build::compile();
    let outline = std::env::var("DEP_TILEKIT_OUTLINE").expect("tilekit's build sets it");
    println!("cargo::rustc-env=TILEKIT_OUTLINE={outline}");
}
