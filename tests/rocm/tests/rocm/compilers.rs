//! Which AMD compiler a build picks, and what it says when none will do.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tilekit_compile::{Error, hip};

use crate::process::output_of;
use crate::{installed, workspace};

const ALL_SIX: &str = "gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1200";

/// A name, a clang version, the processors that it lists, and where it finds lld.
type Fake<'a> = (&'a str, u32, &'a str, &'a str);
const OLD_HIPCC: Fake = ("hipcc", 15, "gfx90a gfx1030 gfx1100", "lld");
const NEW_CLANG: Fake = ("clang++-22", 22, ALL_SIX, "/bin/lld");

/// A folder of programs that answer as compilers do, and fail to compile.
fn folder_of(fakes: &[Fake]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("é compilers").tempdir().unwrap();
    for (name, major, processors, lld) in fakes {
        let script = format!(
            "#!/bin/sh\ncase $1 in -print-prog-name=lld) echo {lld};; \
             -x) printf 'In a header:\\nerror: out of order\\n' >&2; exit 1;; \
             *) printf '%s\\n' 'clang version {major}.0.1' {processors} >&2;; esac\n"
        );
        let draft = folder.path().join("draft");
        fs::write(&draft, script).unwrap();
        // A file that this process wrote could still be open in another thread's fork.
        output_of(Command::new("install").arg(draft).arg(folder.path().join(name)));
    }
    folder
}

fn lookup<'a>(path: &'a Path, settings: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<OsString> {
    move |name| match name {
        "PATH" => Some(path.into()),
        _ => settings.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into()),
    }
}

/// The architectures that get built and the warning, or the error.
fn select(fakes: &[Fake], settings: &[(&str, &str)]) -> Result<(String, String), String> {
    let folder = folder_of(fakes);
    let selected = hip::select(&lookup(folder.path(), settings));
    let (compilers, warning) = selected.map_err(|error| error.to_string())?;
    let archs: Vec<_> = compilers.iter().map(|compiler| compiler.arch()).collect();
    Ok((archs.join(" "), warning.unwrap_or_default()))
}

#[test]
fn with_no_compiler_or_no_architectures_nothing_is_built_or_said() {
    assert_eq!(select(&[], &[]), Ok(Default::default()));
    assert_eq!(select(&[NEW_CLANG], &[("TILEKIT_ROCM_ARCHS", "")]), Ok(Default::default()));
}

#[test]
fn an_old_or_partial_compiler_builds_what_it_can_and_says_what_it_left_out() {
    let (archs, warning) = select(&[OLD_HIPCC], &[]).unwrap();
    assert_eq!(archs, "gfx90a gfx1030");
    assert!(warning.contains("for gfx942, gfx950, gfx1100, gfx1200:"), "{warning}");
    for (fake, reason) in [
        (("clang++", 14, "gfx90a", "/bin/lld"), "is clang 14"),
        (("clang++", 19, ALL_SIX, "lld"), "has no lld"),
        (("clang++", 19, "", "/bin/lld"), "without the AMDGPU target"),
    ] {
        let (archs, warning) = select(&[fake], &[]).unwrap();
        assert!(archs.is_empty() && warning.contains(reason), "{archs}: {warning}");
    }
}

#[test]
fn clang_18_is_refused_for_gfx12_by_name() {
    const CLANG_18: Fake = ("clang++", 18, ALL_SIX, "/bin/lld");
    let (archs, warning) = select(&[CLANG_18], &[]).unwrap();
    assert_eq!(archs, "gfx90a gfx942 gfx950 gfx1030 gfx1100");
    let error = select(&[CLANG_18], &[("TILEKIT_ROCM_ARCHS", "gfx1200")]).unwrap_err();
    for message in [warning, error] {
        assert!(message.contains("(clang 18) gives gfx12's atomics no scope"), "{message}");
    }
    assert_eq!(select(&[CLANG_18, NEW_CLANG], &[]), Ok((ALL_SIX.into(), String::new())));
}

#[test]
fn a_compiler_that_fails_stops_only_a_build_that_asked_for_amd_code() {
    let folder = folder_of(&[NEW_CLANG]);
    let program = folder.path().join(NEW_CLANG.0);
    let compile = |settings: &[(&str, &str)]| {
        let (compilers, _) = hip::select(&lookup(folder.path(), settings)).unwrap();
        workspace::unit("").compile(&*compilers[0]).unwrap_err()
    };
    let Error::LeftOut(warning) = compile(&[]) else { panic!("the build stops") };
    for part in ["clang++-22", "gfx90a", "error: out of order", "TILEKIT_ROCM_ARCHS"] {
        assert!(warning.contains(part), "{warning}");
    }
    for asking in [("TILEKIT_ROCM_ARCHS", "gfx90a"), ("HIPCC", program.to_str().unwrap())] {
        assert!(matches!(compile(&[asking]), Error::Rejected { .. }), "{asking:?}");
    }
}

#[test]
fn hipcc_comes_first_and_the_newest_clang_takes_the_rest() {
    let folder = folder_of(&[("clang++-19", 19, ALL_SIX, "/bin/lld"), NEW_CLANG, OLD_HIPCC]);
    let (compilers, warning) = hip::select(&lookup(folder.path(), &[])).unwrap();
    assert_eq!((compilers.len(), warning), (6, None));
    for compiler in compilers {
        let old = ["gfx90a", "gfx1030"].contains(&compiler.arch());
        assert!(compiler.identity().contains(if old { "/hipcc" } else { "/clang++-22" }));
    }
}

#[test]
fn what_is_asked_for_is_built_or_is_an_error() {
    let archs = |list| [("TILEKIT_ROCM_ARCHS", list)];
    let built = select(&[NEW_CLANG], &archs("gfx942, gfx90a:xnack-,gfx942")).unwrap();
    assert_eq!(built, ("gfx942 gfx90a:xnack-".into(), String::new()));
    for (fakes, settings, problem) in [
        (&[OLD_HIPCC][..], archs("gfx90a,gfx942"), "asks for gfx942: not known to"),
        (&[], archs("gfx942"), "no hipcc or clang"),
        (&[NEW_CLANG], archs("90a"), "`90a`, which is not an AMD architecture"),
        (&[NEW_CLANG], [("HIPCC", "/missing/hipcc")], "`/missing/hipcc`, which cannot be run"),
        (&[NEW_CLANG], [("TILEKIT_HIPCC_FLAGS", "-DA='b")], "unclosed quote"),
        (&[NEW_CLANG], [("TILEKIT_HIPCC_FLAGS", "-mwavefrontsize64")], "native wave size"),
    ] {
        let error = select(fakes, &settings).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
#[ignore = "needs clang"]
fn tool_without_device_libraries_only_kernels_that_call_them_fail() {
    let (clang, empty) = (installed::clang(), tempfile::tempdir().unwrap());
    let settings = [
        ("HIPCC", clang.to_str().unwrap()),
        ("TILEKIT_ROCM_ARCHS", "gfx942"),
        ("HIP_DEVICE_LIB_PATH", empty.path().to_str().unwrap()),
    ];
    let (compilers, _) = hip::select(&lookup(empty.path(), &settings)).unwrap();
    let compile = |expression: &str| {
        let kernel = format!("__global__ void k(float* x) {{ *x = {expression}; }}");
        workspace::unit(&kernel).compile(&*compilers[0])
    };
    compile("expf(*x) + logf(*x) + sqrtf(*x) + rsqrtf(*x) + floorf(*x)").unwrap();
    for (expression, function) in [("sinf(*x)", "`sin`"), ("printf(\"%f\", *x)", "`printf`")] {
        let Err(Error::Setup(error)) = compile(expression) else { panic!("{expression}") };
        assert!(error.contains(function) && error.contains("HIP_DEVICE_LIB_PATH"), "{error}");
    }
}
