//! A compile database with which clangd sees a header as the build does.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use tilekit_compile::stand_ins;
use tilekit_model::Fingerprint;
use tilekit_model::cpp::{self, Declarations};

use super::twins::Twins;
use crate::package::Package;
use crate::plan::Program;

pub const DATABASE: &str = "compile_commands.json";

/// A mistake in a template shows only once it is instantiated. A variable template waits for the
/// end of the file, where the functor is complete, and clangd does not skip it as it would a body.
const PROBE: &str = "namespace tilekit::detail {\n\
    template <class Functor, class Args>\n\
    int editor_probe = (Functor{}(static_cast<const Args&>(Args{})), 0);\n\
    }\n";

/// Writes the database into `folder`, and for each header a prelude that stands for the unit.
pub fn write(
    package: &Package,
    twins: &Twins<'_>,
    programs: &[&Program<'_>],
    folder: &Path,
) -> io::Result<()> {
    let mut by_header: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &program in programs {
        if let Some(header) = package.header(&program.owner.source) {
            by_header.entry(header).or_default().push(program);
        }
    }
    let stand_ins = folder.join(stand_ins::FOLDER);
    stand_ins::write(&stand_ins, stand_ins::OF_HOST)?;
    let (stand_ins, mut commands) = (stand_ins.to_string_lossy(), Vec::new());
    for (header, programs) in by_header {
        let file = header.to_string_lossy();
        let prelude_path = folder.join(format!("editor-{:016x}.hpp", Fingerprint::of(&file).0));
        let source = String::from_utf8_lossy(&fs::read(&header)?).into_owned();
        fs::write(&prelude_path, prelude(twins, &programs, &source))?;
        let (include, prelude) =
            (package.include.to_string_lossy(), prelude_path.to_string_lossy());
        let arguments =
            ["clang++", "-xc++-header", "-std=c++17", "-Wno-unknown-pragmas"].into_iter().chain([
                "-DTILEKIT_DETAIL_CPU_WAVE_SIZE=32",
                "-I",
                &include,
                "-I",
                &stand_ins,
                "-include",
                &prelude,
                &file,
            ]);
        commands.push(format!(
            "  {{\"directory\": {}, \"file\": {}, \"arguments\": [{}]}}",
            json_string(&package.folder.to_string_lossy()),
            json_string(&file),
            arguments.map(json_string).collect::<Vec<_>>().join(", ")
        ));
    }
    fs::write(folder.join(DATABASE), format!("[\n{}\n]\n", commands.join(",\n")))
}

fn prelude(twins: &Twins<'_>, programs: &[&Program<'_>], source: &str) -> String {
    if programs[0].owner.is_function {
        return "#include <tilekit/tilekit.hpp>\n".into();
    }
    // The twins of any one kernel include those of the others in its header.
    let mut text = twins.declare(programs[0], Declarations::for_editor()).unwrap_or_default();
    text += PROBE;
    for program in programs.iter().filter(|program| program.skeleton.is_none()) {
        let (namespace, name) =
            program.owner.functor.rsplit_once("::").unwrap_or(("", &program.owner.functor));
        let Some(head) = head_of(source, name, !program.owner.parameters.is_empty()) else {
            continue;
        };
        text += &cpp::enclosed(namespace, &format!("{head} {name};\n"));
        for entry in &program.entries {
            let (symbol, functor, args) =
                (&entry.symbol, &entry.functor, cpp::type_name(entry.args));
            text +=
                &format!("int* {symbol} = &::tilekit::detail::editor_probe<{functor}, {args}>;\n");
        }
    }
    text
}

/// What the header writes before a struct's name, such as `template <class T> struct`, provided
/// that it can be repeated in a forward declaration.
fn head_of<'a>(source: &'a str, name: &str, is_template: bool) -> Option<&'a str> {
    source.match_indices(name).find_map(|(at, _)| {
        let (before, after) = (source[..at].trim_end(), &source[at + name.len()..]);
        if !before.ends_with("struct") || !after.trim_start().starts_with(['{', ':']) {
            return None;
        }
        let head = &before[before.rfind(if is_template { "template" } else { "struct" })?..];
        (!head.contains(['=', ';', '{'])).then_some(head)
    })
}

fn json_string(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
