//! Checks of alignment for copies of whole structs, such as a `float4`, which clang leaves out.

use std::collections::HashSet;

const COPY: &str = "call void @llvm.memcpy.p0.p0.i64(";
const HOOK: &str = "@__ubsan_check_alignment";

/// Adds a call before each such copy in LLVM's text, as clang's front end writes it.
pub fn with_alignment_checks(module: &str) -> String {
    let (mut lines, mut locals) = (Vec::new(), HashSet::new());
    for line in module.lines() {
        let instruction = line.trim_start();
        if instruction.starts_with("define ") {
            locals.clear();
        } else if let Some((local, _)) = instruction.split_once(" = alloca ") {
            locals.insert(local);
        } else if let Some(operands) = instruction.strip_prefix(COPY) {
            let place = line.find(", !dbg ").and_then(|at| line[at + 2..].split(',').next());
            let place = place.map(|place| format!(", {place}")).unwrap_or_default();
            // A local is aligned, and a check would keep it out of registers.
            let foreign = addresses(operands).filter(|(address, _)| !locals.contains(address));
            for (address, alignment) in foreign {
                lines.push(format!("  call void {HOOK}(ptr {address}, i64 {alignment}){place}"));
            }
        }
        lines.push(line.to_owned());
    }
    // Before clang 15 pointers have types, so nothing matches and this would not parse.
    if module.contains(COPY) {
        lines.push(format!("declare void {HOOK}(ptr, i64)\n"));
    }
    lines.join("\n")
}

/// A copy's target and source, if computed, with the alignment that their type promises.
fn addresses(operands: &str) -> impl Iterator<Item = (&str, u64)> {
    operands.split(", ").take(2).filter_map(|operand| {
        let (alignment, address) = operand.strip_prefix("ptr align ")?.split_once(' ')?;
        let alignment = alignment.parse().ok().filter(|&alignment| alignment > 1)?;
        address.starts_with('%').then_some((address, alignment))
    })
}
