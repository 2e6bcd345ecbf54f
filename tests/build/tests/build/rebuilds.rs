//! What a change recompiles, and where a build can run.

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
