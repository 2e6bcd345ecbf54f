//! Flags and variables that change which headers a compiler reads, or what it makes of them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tilekit::jit::{Module, Source};
use tilekit::prelude::*;

use crate::harness::{
    ONE_THREAD, STORE, assert_passed, assert_says, child, in_child, role, stored, with_compilations,
};

/// Runs `body` in a process whose current folder is new, and has a name that a shell would spoil.
pub fn in_new_folder(prepare: impl FnOnce(&mut Command), body: impl FnOnce() -> Result<()>) {
    let folder = tempfile::Builder::new().prefix("a $(b) é").tempdir().unwrap();
    in_child(|child| prepare(child.current_dir(folder.path())), body);
}

pub fn write(name: &str, text: &str) {
    fs::create_dir_all(Path::new(".").join(name).parent().unwrap()).unwrap();
    fs::write(name, text).unwrap();
}

fn install(name: &str, script: &str) {
    write(name, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(name, fs::Permissions::from_mode(0o755)).unwrap();
}

fn on_cpu(source: &Source) -> Result<Module> {
    unsafe { Module::compile(&Device::open("cpu")?, source) }
}

/// What the source stores on the CPU, and how often it was compiled.
fn outcome(source: &Source) -> Result<(i32, usize)> {
    with_compilations(|| stored(&on_cpu(source)?))
}

/// `near` and `far` are searched, in that order.
fn follows_the_headers(source: impl Fn(Source) -> Source) -> Result<()> {
    write(
        "far/value.h",
        "#if __has_include(<more.h>)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif",
    );
    let source = source(Source::new("store.cu", format!("#include <value.h>\n{STORE}")));
    assert_eq!((outcome(&source)?, outcome(&source)?), ((1, 1), (1, 0)));
    write("far/more.h", "");
    assert_eq!(outcome(&source)?, (2, 1), "`__has_include` has another answer");
    write("near/value.h", "#define VALUE 3");
    assert_eq!(outcome(&source)?, (3, 1), "a new header hides the old");
    Ok(())
}

#[test]
fn headers_behind_a_flag_are_never_stale() {
    let flags = |source: Source| source.flag(Platform::Cpu, "-Inear").flag(Platform::Cpu, "-Ifar");
    in_new_folder(|_| {}, || follows_the_headers(flags));
}

#[test]
fn headers_behind_a_variable_are_never_stale() {
    in_new_folder(
        |child| _ = child.env("CPATH", "near").env("CPLUS_INCLUDE_PATH", "far"),
        || follows_the_headers(|source| source),
    );
}

#[test]
fn a_response_file_and_a_forced_header_are_never_stale() {
    in_new_folder(
        |child| _ = child.env("CXXFLAGS", "@flags"),
        || {
            let source = Source::new("store.cu", STORE);
            assert_says(on_cpu(&source), &["response file", "flags is not there"]);
            for value in [1, 2] {
                write("flags", &format!("-DVALUE={value}"));
                assert_eq!(outcome(&source)?, (value, 1));
            }
            write("flags", "-include forced/first.h -I far");
            write("forced/first.h", "#include \"value.h\"");
            write("far/value.h", "#define VALUE 3");
            assert_eq!(outcome(&source)?, (3, 1));
            write("forced/value.h", "#define VALUE 4");
            assert_eq!(outcome(&source)?, (4, 1));
            Ok(())
        },
    );
}

#[test]
fn two_machines_do_not_share_an_image_for_their_native_processors() {
    in_new_folder(
        |child| _ = child.env("CXX", "tools/compiler").env("CXXFLAGS", "-march=native"),
        || {
            // As a compiler does, it learns from the machine what the flag means.
            install("tools/compiler", r#"exec c++ "$@" -DVALUE=$(cat "${0%/*}/processor")"#);
            let source = Source::new("store.cu", STORE);
            for (processor, compilations) in [(1, 1), (2, 1), (1, 0)] {
                write("tools/processor", &processor.to_string());
                assert_eq!(outcome(&source)?, (processor, compilations));
            }
            Ok(())
        },
    );
}

#[test]
fn a_hit_on_plain_source_starts_no_compiler_and_sees_one_that_was_replaced() {
    in_new_folder(
        |child| _ = child.env("CXX", "./my tools/spy").env("CXXFLAGS", "-O1 -DUNUSED"),
        || {
            let real = env::current_dir().unwrap().join("my tools/spy");
            let spy = |value| format!("echo >>\"$0.log\"\nexec c++ \"$@\" -DVALUE={value}");
            install("my tools/spy", &spy(1));
            write("own/near.h", "#include <math.h>");
            let source = Source::new("store.cu", format!("#include <near.h>\n{STORE}"));
            let source = source.include_dir("own");
            assert_eq!(outcome(&source)?, (1, 1));
            fs::remove_file("my tools/spy.log").unwrap();
            assert_eq!(outcome(&source)?, (1, 0));
            assert!(!Path::new("my tools/spy.log").exists());

            // With the same size and time, as an archive may unpack it.
            let time = fs::metadata(&real).unwrap().modified().unwrap();
            install("my tools/spy", &spy(2));
            fs::File::open(real).unwrap().set_modified(time).unwrap();
            assert_eq!(outcome(&source)?, (2, 1));
            Ok(())
        },
    );
}

#[test]
fn fast_math_in_cxxflags_reaches_no_kernel() {
    let flags =
        "-Ofast -ffast-math -funsafe-math-optimizations -ffinite-math-only -fno-signed-zeros";
    in_child(
        |child| _ = child.env("CXXFLAGS", flags),
        || {
            let text = r#"extern "C" __global__ void edges(float* x) {
                x[0] = x[0] != x[0], x[1] += 0.0f, x[2] = (x[2] + 1e30f) - 1e30f, x[3] /= 2;
            }"#;
            let source = Source::new("edges.cu", text);
            let mut x = [f32::NAN, -0.0, 1.0, f32::MIN_POSITIVE];
            on_cpu(&source)?.function("edges")?.run(ONE_THREAD, (SliceMut::from(&mut x),))?;
            assert_eq!(x.map(f32::to_bits), [1f32.to_bits(), 0, 0, 0x40_0000]);
            // A checked image keeps its symbols, and crtfastmath's function would be among them.
            let image = source.compile_for("cpu-checked")?;
            assert!(!image.windows(13).any(|name| name == b"set_fast_math"));
            Ok(())
        },
    );
}

#[test]
fn the_cache_keeps_within_its_size_and_drops_what_was_used_longest_ago() -> Result<()> {
    let outcome = |value| outcome(&Source::new("store.cu", STORE).define("VALUE", value));
    match role().as_deref() {
        Some("first") => return outcome(1).map(drop),
        Some("bad") => assert_says(outcome(1), &["TILEKIT_CACHE_SIZE is `lots`", "500M"]),
        Some(_) => {
            for (value, compilations) in [(2, 1), (1, 0), (3, 1), (1, 0), (2, 1)] {
                assert_eq!(outcome(value)?, (value, compilations));
            }
        }
        None => {
            let cache = tempfile::tempdir().unwrap();
            let bytes = || {
                let entries = fs::read_dir(cache.path().join("images")).unwrap();
                entries.map(|entry| entry.unwrap().metadata().unwrap().len()).sum::<u64>()
            };
            let run = |role, size: &str| {
                let mut child = child(role, cache.path());
                assert_passed(child.env("TILEKIT_CACHE_SIZE", size).output().unwrap());
            };
            run("first", "1M");
            let room = bytes() * 5 / 2;
            run("more", &room.to_string());
            assert!(bytes() <= room);
            run("bad", "lots");
        }
    }
    Ok(())
}
