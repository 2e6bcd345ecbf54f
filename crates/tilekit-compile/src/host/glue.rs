//! The generated source that completes a unit.

use super::unit::Unit;
use crate::Workdir;

/// Part of the cache's key: raise it when the same unit would link to another image.
pub const REVISION: u32 = 1;

/// The unit, and an entry for each of its `__global__` functions.
pub fn with_entries(unit: &Unit) -> String {
    let entries = unit.bare_kernels.iter().map(|name| format!("TILEKIT_CPU_GLOBAL({name})\n"));
    format!("#include \"{}\"\n{}", Workdir::SOURCE, entries.collect::<String>())
}

/// What the unit leaves undefined, and what only its object file could tell.
pub fn source(unit: &Unit) -> String {
    let mut lines = vec!["#define TILEKIT_CPU_GLUE".to_owned()];
    let hooks: Vec<_> = unit.imports.iter().filter(|name| is_hook(name)).collect();
    lines.push("#include <tilekit/platform/cpu/hooks.hpp>".into());
    lines.extend(hooks.iter().map(|name| format!("TILEKIT_CPU_USE_HOOK({name})")));
    if !unit.dynamic_shared.is_empty() {
        lines.push("TILEKIT_CPU_DYNAMIC_SHARED".into());
    }
    for (index, name) in unit.dynamic_shared.iter().enumerate() {
        lines.push(format!("TILEKIT_CPU_DYNAMIC_SHARED_ALIAS({index}, \"{name}\")"));
    }
    for (name, bytes) in &unit.entries {
        lines.push(format!("TILEKIT_CPU_STATIC_SHARED({name}, {bytes})"));
    }
    lines.join("\n") + "\n"
}

fn is_hook(name: &str) -> bool {
    name.starts_with("__tsan_")
        || name.starts_with("__ubsan_")
        || ["__assert_fail", "printf"].contains(&name)
}
