//! What a change recompiles, and where a build can run.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use crate::project::{Project, fails_saying, passes};

const HEADER: &str = "device/scale.hpp";

/// The three CPU devices.
const UNITS: usize = 3;

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_only_device_code_that_changed_is_compiled() {
    let project = Project::new();
    // The cache outlives this test, so each run has text of its own.
    let nested = |value| format!("// {:?}\nconstexpr float nudge = {value};\n", SystemTime::now());
    project.write("device/nested/nudge.hpp", &nested(0));
    project.edit(HEADER, "template", "#include \"nested/nudge.hpp\"\ntemplate");
    project.edit(HEADER, "* args.factor", "* (args.factor + nudge)");
    assert_eq!(project.compilations(&mut project.cargo("test")), UNITS);

    project.edit("src/lib.rs", "pub mod scale;", "pub mod scale;\npub fn unrelated() {}");
    assert_eq!(project.compilations(&mut project.cargo("test")), 0);

    project.write("device/nested/nudge.hpp", &nested(1));
    fails_saying(&mut project.cargo("test"), &["smallest failing case"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_setting_reaches_device_code() {
    let project = Project::new();
    project.edit(HEADER, "template", "#ifdef REFUSE\n#error refused as asked\n#endif\ntemplate");
    passes(&mut project.cargo("check"));
    fails_saying(project.cargo("check").env("CXXFLAGS", "-DREFUSE"), &["refused as asked"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_files_saved_on_windows_build_and_nothing_is_written_beside_them() {
    let project = Project::new();
    for name in [HEADER, "src/scale.rs", "src/lib.rs"] {
        project.write(name, &format!("\u{feff}{}", project.read(name).replace('\n', "\r\n")));
    }
    let listing = || {
        let folders =
            ["", "src", "device"].map(|name| project.folder.join(name).read_dir().unwrap());
        Vec::from_iter(folders.into_iter().flatten().map(|entry| entry.unwrap().path()))
    };
    let before = listing();
    assert!(passes(&mut project.cargo("test")).contains("1 passed"));
    assert_eq!(listing(), before);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_cache_that_cannot_be_written_is_no_error() {
    let project = Project::new();
    passes(project.cargo("check").env("TILEKIT_CACHE_DIR", project.folder.join("build.rs/cache")));
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_docs_rs_needs_no_compiler() {
    let project = Project::new();
    project.edit(HEADER, "template", "#error it was compiled\ntemplate");
    passes(project.cargo("check").env("DOCS_RS", "1").env("CXX", "/no/such/compiler"));
}

/// The kernel refuses to compile with any `NUDGE` but 0, and says which it saw.
fn with_nudge(include: &str) -> Project {
    let project = Project::new();
    let check = "template <int N> struct Saw;\n#if NUDGE\nSaw<NUDGE> saw;\n#endif";
    project.edit(HEADER, "template", &format!("{include}\n{check}\ntemplate"));
    project
}

#[track_caller]
fn assert_settles(mut cargo: Command) {
    passes(&mut cargo);
    let log = passes(cargo.arg("--verbose"));
    assert!(!log.contains("Dirty") && !log.contains("Running"), "{log}");
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_a_header_that_appears_beside_a_kernel_is_seen() {
    let project = with_nudge("#if __has_include(\"local/nudge\")\n#define NUDGE 1\n#endif");
    assert_settles(project.cargo("check"));
    project.write("device/local/nudge", "");
    fails_saying(&mut project.cargo("check"), &["Saw<1>"]);
}

#[test]
#[ignore = "builds the library again, from another crate"]
fn tool_relative_settings_build_and_the_headers_behind_them_are_followed() {
    let project = with_nudge("#include <nudge.h>");
    let cargo = || {
        let mut cargo = project.cargo("test --no-run");
        cargo.env("CXX", "../spy").env("CXXFLAGS", "-I. @flags").env("CPLUS_INCLUDE_PATH", "far");
        cargo
    };
    project.write("flags", "-Inear");
    project.write("far/nudge.h", "#if __has_include(<more.h>)\n#define NUDGE 1\n#endif");
    assert_settles(cargo());
    project.edit("src/lib.rs", "pub mod scale;", "pub mod scale;\npub fn unrelated() {}");
    assert_eq!(project.compilations(&mut cargo()), 0);

    for (name, text, seen) in
        [("more.h", "", "Saw<1>"), ("near/nudge.h", "#define NUDGE 2", "Saw<2>")]
    {
        project.write(name, text);
        fails_saying(&mut cargo(), &[seen]);
        fs::remove_file(project.folder.join(name)).unwrap();
        passes(&mut cargo());
    }
    project.write("flags", "-DNUDGE=3");
    fails_saying(&mut cargo(), &["Saw<3>"]);
}
