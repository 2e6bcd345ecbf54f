//! The GPU compilers' images follow the headers that flags and variables lead them to.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use tilekit_compile::includes::Includes;
use tilekit_compile::{Cache, Compiler, Result, Unit, hip, nvcc};

const CHILD: &str = "STEERING_TESTS_CHILD";

fn write(name: &str, text: &str) {
    fs::create_dir_all(Path::new(".").join(name).parent().unwrap()).unwrap();
    fs::write(name, text).unwrap();
}

/// Runs this test again with each set of variables, which lead to the folders `near` and `far`.
fn follows_headers(find: fn() -> Result<Vec<Box<dyn Compiler>>>, cases: &[&[(&str, &str)]]) {
    if env::var_os(CHILD).is_some() {
        return change_headers(find);
    }
    for variables in cases {
        let folder = tempfile::Builder::new().prefix("a $(b), é").tempdir().unwrap();
        std::os::unix::fs::symlink(which::which("g++").unwrap(), folder.path().join("g++"))
            .unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([thread::current().name().unwrap(), "--exact", "--ignored"]).env(CHILD, "");
        child.env("TILEKIT_CUDA_ARCHS", "80").env("TILEKIT_ROCM_ARCHS", "gfx90a");
        for (setting, default) in [("NVCC", "nvcc"), ("HIPCC", "hipcc")] {
            let Ok(program) = which::which(env::var(setting).unwrap_or(default.into())) else {
                continue;
            };
            let up = "../".repeat(folder.path().canonicalize().unwrap().components().count());
            child.env(setting, format!("{up}{}", program.display()));
        }
        let output = child.envs(variables.iter().copied()).current_dir(&folder).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains("1 passed"), "{variables:?}: {text}");
    }
}

fn change_headers(find: fn() -> Result<Vec<Box<dyn Compiler>>>) {
    let text = "#include <value.h>\n__attribute__((global)) void store(int* out) { *out = VALUE; }";
    let unit = Unit { text: text.into(), ..Unit::default() };
    let includes = Includes::of(text, &[], |_| None);
    let is_compiled = || {
        let cache = Cache::open(["cache".into()]).unwrap();
        let product = cache.compile(&*find().unwrap()[0], &unit, &includes).unwrap();
        assert!(product.search_path.iter().any(|folder| folder.ends_with("near")));
        (product.image, cache.has_grown())
    };
    write("flags", "-I near -I far");
    let mut images = Vec::new();
    for (name, text) in [
        (
            "far/value.h",
            "#if __has_include(<more.h>)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif",
        ),
        ("far/more.h", ""),
        ("near/value.h", "#define VALUE 3"),
    ] {
        write(name, text);
        let (image, compiled) = is_compiled();
        assert!(compiled && !images.contains(&image), "{name} appeared");
        images.push(image);
    }
    assert_eq!(is_compiled(), (images.pop().unwrap(), false));
}

#[test]
#[ignore = "needs nvcc"]
fn tool_nvcc_images_are_never_stale() {
    follows_headers(
        nvcc::compilers,
        &[
            &[("TILEKIT_NVCC_FLAGS", "--options-file flags -ccbin ./g++")],
            &[("NVCC_PREPEND_FLAGS", "-Inear"), ("NVCC_APPEND_FLAGS", "-isystem=far")],
            &[("CPLUS_INCLUDE_PATH", "near:far")],
        ],
    );
}

#[test]
#[ignore = "needs hipcc, and a clang in HIPCC"]
fn tool_hip_images_are_never_stale() {
    follows_headers(
        hip::compilers,
        &[
            &[("TILEKIT_HIPCC_FLAGS", "@flags")],
            &[("CPATH", "near"), ("TILEKIT_HIPCC_FLAGS", "-isystem far")],
            &[("HIPCC", "hipcc"), ("HIPCC_COMPILE_FLAGS_APPEND", "-Inear -Ifar")],
        ],
    );
}
