//! The cache on disk: what counts as a change, and caches in a bad state.

use std::fs;
use std::process::Stdio;

use tilekit::jit::Source;
use tilekit::prelude::*;

use crate::harness::{
    STORE, assert_passed, child, compile, device, in_child, role, stored, with_compilations,
};

/// What the source stores, and how often a compiler ran for it.
fn outcome(source: &Source) -> Result<(i32, usize)> {
    with_compilations(|| stored(&compile(source)?))
}

#[test]
fn all_that_goes_into_an_image_is_in_its_key() {
    in_child(
        |_| {},
        || {
            let (near, far) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            fs::write(far.path().join("outer.h"), "#include <inner.h>").unwrap();
            fs::write(far.path().join("inner.h"), "#define INNER 1").unwrap();
            let text = format!("#include <outer.h>\n#ifndef FLAG\n#define FLAG 0\n#endif\n{STORE}");
            let source =
                Source::new("store.cu", text).include_dir(near.path()).include_dir(far.path());
            let source = source.define("VALUE", "INNER + FLAG");
            assert_eq!((outcome(&source)?, outcome(&source)?), ((1, 1), (1, 0)));

            fs::write(far.path().join("inner.h"), "#define INNER 2").unwrap();
            assert_eq!(outcome(&source)?, (2, 1), "a nested header changed");
            fs::write(near.path().join("inner.h"), "#define INNER 3").unwrap();
            assert_eq!(outcome(&source)?, (3, 1), "a new header hides the old");
            assert_eq!(outcome(&source.clone().define("VALUE", 4))?, (4, 1));
            assert_eq!(
                outcome(&source.clone().flag(device().info().platform, "-DFLAG=2"))?,
                (5, 1)
            );
            assert_eq!(outcome(&source)?, (3, 0));
            Ok(())
        },
    );
}

#[test]
fn a_header_that_a_macro_names_is_never_stale() {
    in_child(
        |_| {},
        || {
            let folder = tempfile::tempdir().unwrap();
            let source = Source::new("store.cu", format!("#include HEADER\n{STORE}"));
            let source = source.define("HEADER", "<value.h>").include_dir(folder.path());
            for value in [1, 2] {
                fs::write(folder.path().join("value.h"), format!("#define VALUE {value}")).unwrap();
                assert_eq!(outcome(&source)?, (value, 1));
            }
            Ok(())
        },
    );
}

#[test]
fn shared_damaged_and_unwritable_caches_give_right_answers() -> Result<()> {
    let source = Source::new("store.cu", STORE).define("VALUE", 6);
    if let Some(role) = role() {
        let (value, compilations) = outcome(&source)?;
        assert_eq!(value, 6);
        assert!(role == "either" || (role == "cached") == (compilations == 0), "{compilations}");
        return Ok(());
    }
    let cache = tempfile::tempdir().unwrap();
    let run = |role| assert_passed(child(role, cache.path()).output().unwrap());
    let start = |_| child("either", cache.path()).stdout(Stdio::piped()).spawn().unwrap();
    for process in [(); 8].map(start) {
        assert_passed(process.wait_with_output().unwrap());
    }
    run("cached");
    for entry in fs::read_dir(cache.path().join("images")).unwrap() {
        let file = fs::File::options().write(true).open(entry.unwrap().path()).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }
    run("compiled");
    run("cached");
    // Not even root can make a folder inside a file.
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_passed(child("compiled", file.path()).output().unwrap());
    Ok(())
}

#[test]
fn another_compiler_or_device_has_its_own_entry() -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let source = Source::new("empty.cu", "");
    if role().is_some() {
        let compiler = std::env::var("CXX").unwrap();
        let install = |comment| {
            fs::write(&compiler, format!("#!/bin/sh\n# {comment}\nexec c++ \"$@\"\n")).unwrap();
            fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755)).unwrap();
        };
        let compilations = |arch| with_compilations(|| source.compile_for(arch)).map(|both| both.1);
        install("one release");
        assert_eq!([compilations("cpu")?, compilations("cpu")?], [1, 0]);
        assert_eq!(compilations("cpu-checked-wave64")?, 1);
        install("the next release");
        assert_eq!(compilations("cpu")?, 1);
        return Ok(());
    }
    let folder = tempfile::tempdir().unwrap();
    let compiler = folder.path().join("wrapper");
    assert_passed(child("only", folder.path()).env("CXX", compiler).output().unwrap());
    Ok(())
}
