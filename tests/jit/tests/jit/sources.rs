//! Source as users write and save it, and source that is wrong.

use std::fs;

use tilekit::jit::Source;
use tilekit::prelude::*;

use crate::harness::{STORE, assert_says, compile, in_child, stored};

/// A file and its headers with CRLF and a BOM, in folders with awkward names. It stores 321.
pub fn saved_on_windows(root: &std::path::Path) -> Result<Source> {
    let (own, other) = (root.join("a b é黄"), root.join("$(x) 'y' #z"));
    let main = format!("#include \"beside.h\"\n#include <far.h>\n{STORE}\n// no line end \\");
    for (path, text) in [
        (own.join("my kernel.cu"), &*main),
        (own.join("beside.h"), "#define VALUE (1 + \\\n far + T(N))\n"),
        (other.join("far.h"), "constexpr int far = 20;\n"),
    ] {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    }
    let source = Source::from_file(own.join("my kernel.cu"))?.include_dir(other);
    Ok(source.define("T", "unsigned").define("N", 5).define("N", "100 * sizeof(\"$ \")"))
}

/// The mistake is on line 3.
pub fn mistaken() -> Source {
    let text = "extern \"C\" __global__ void store(int* out) {\r\n\r\n  *out = undeclared;\r\n}";
    Source::new("my é.cu", text).define("UNUSED", 1).declare::<(u8, f32)>()
}

#[test]
fn files_defines_and_include_folders_work_as_users_have_them() -> Result<()> {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(stored(&compile(&saved_on_windows(root.path())?)?)?, 321);
    Ok(())
}

#[test]
fn bad_source_gives_the_compilers_words_and_the_users_line() {
    let error = compile(&mistaken()).unwrap_err();
    let Error::Compile { messages, .. } = &error else { panic!("{error}") };
    assert!(messages.contains("my é.cu:3:") || messages.contains("my é.cu(3)"), "{messages}");
    assert_says::<()>(Err(error), &["cannot compile my é.cu", "undeclared"]);
}

#[test]
fn a_functor_that_the_source_lacks_is_named() {
    let source = Source::new("a \"quoted\\\" name\n", "").functor::<u32>("Absent");
    assert_says(compile(&source), &["the entry of the functor Absent"]);
}

#[test]
fn bad_settings_are_refused_before_any_compiler_runs() {
    let source = || Source::new("store.cu", STORE);
    for name in ["", "1X", "A B", "A=1", "-o"] {
        assert_says(compile(&source().define(name, 1)), &["store.cu: `define`", "identifier"]);
    }
    for value in ["1\n#error", "1\r", "1 \\ "] {
        assert_says(compile(&source().define("VALUE", value)), &["not one whole line"]);
    }
    assert_says(compile(&source().include_dir("no/such")), &["no/such: cannot include from it"]);
    assert_says(compile(&Source::new("wide.cu", "i\0n\0t\0")), &["NUL at byte 1", "UTF-8"]);
    assert_says(compile(&source().bounded_functor::<u8>("F", 2048, 1)), &["2048", "1024"]);
    assert_says(compile(&source().functor::<u8>("F").functor::<i8>("F")), &["`F` twice"]);
    assert_says(source().compile_for("8.0"), &["`8.0`", "sm_90a"]);
    assert_says(Source::from_file("no/such.cu"), &["no/such.cu: No such file"]);
    assert_says(Source::from_file("."), &["is not a file"]);
}

#[test]
fn a_missing_compiler_is_named_with_its_fix() {
    let hide = |child: &mut std::process::Command| {
        child
            .env("CXX", "no-such-c++")
            .env("TILEKIT_NVRTC", "")
            .env("TILEKIT_HIPRTC", "no/such.so");
    };
    in_child(hide, || {
        let source = Source::new("store.cu", STORE).define("VALUE", 1);
        assert_says(source.compile_for("cpu"), &["store.cu", "no-such-c++", "set CXX"]);
        assert_says(source.compile_for("sm_80"), &["TILEKIT_NVRTC is empty"]);
        assert_says(source.compile_for("gfx942"), &["TILEKIT_HIPRTC is `no/such.so`"]);
        assert!(matches!(compile(&source), Err(Error::Compile { .. })));
        Ok(())
    });
}

#[test]
fn a_library_that_is_no_compiler_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("lib")).unwrap();
    fs::write(folder.path().join("lib/libhiprtc.so.7"), "text").unwrap();
    in_child(
        |child| _ = child.env_remove("TILEKIT_HIPRTC").env("ROCM_PATH", folder.path()),
        || {
            assert_says(mistaken().compile_for("gfx942"), &["libhiprtc.so.7 does not load"]);
            Ok(())
        },
    );
}
