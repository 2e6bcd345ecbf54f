//! The generated source that completes a unit.

use super::unit::Unit;
use crate::Workdir;

/// Part of the cache's key: raise it when the same unit would link to another image.
pub const REVISION: u32 = 8;

/// What a unit calls if it has a word for the active lanes.
pub const NEEDS_TRAIL: &str = "tilekit_cpu_needs_trail";

/// The unit, and an entry for each of its `__global__` functions.
pub fn with_entries(unit: &Unit) -> String {
    let entries =
        unit.bare_kernels.iter().map(|name| format!("TILEKIT_DETAIL_CPU_GLOBAL({name}, {name})\n"));
    format!("#include \"{}\"\n{}", Workdir::SOURCE, entries.collect::<String>())
}

/// What the unit leaves undefined, and what only its object file could tell.
pub fn source(unit: &Unit, arch: &str, wrapped: &[&str], waivers: &[String]) -> String {
    let mut lines = vec!["#define TILEKIT_DETAIL_CPU_GLUE".to_owned()];
    lines.push("#include <tilekit/platform/cpu/hooks.hpp>".into());
    lines.push(format!("TILEKIT_DETAIL_CPU_EXPORT const char tilekit_arch[] = \"{arch}\";"));
    for name in &unit.imports {
        if is_hook(name) {
            lines.push(format!("TILEKIT_DETAIL_CPU_USE_HOOK({name})"));
        } else if wrapped.contains(&name.as_str()) {
            lines.push(format!("TILEKIT_DETAIL_CPU_USE_HOOK(__wrap_{name})"));
        }
    }
    if !unit.dynamic_shared.is_empty() {
        lines.push("TILEKIT_DETAIL_CPU_DYNAMIC_SHARED".into());
    }
    for (index, name) in unit.dynamic_shared.iter().enumerate() {
        lines.push(format!("TILEKIT_DETAIL_CPU_DYNAMIC_SHARED_ALIAS({index}, \"{name}\")"));
    }
    for (name, bytes) in &unit.entries {
        lines.push(format!("TILEKIT_DETAIL_CPU_STATIC_SHARED({name}, {bytes})"));
    }
    for (name, list) in [("variables", &unit.variables[..]), ("waivers", waivers)] {
        // As numbers, since a file's name may hold anything.
        let bytes = String::from_iter(list.join("\n").bytes().map(|byte| format!("{byte},")));
        let array = format!(
            "TILEKIT_DETAIL_CPU_EXPORT const unsigned char tilekit_{name}[] = {{{bytes}0}};"
        );
        lines.extend((!list.is_empty()).then_some(array));
    }
    lines.join("\n") + "\n"
}

fn is_hook(name: &str) -> bool {
    ["__tsan_", "__ubsan_", "__sanitizer_cov_"].iter().any(|start| name.starts_with(start))
        || ["__assert_fail", NEEDS_TRAIL].contains(&name)
}
