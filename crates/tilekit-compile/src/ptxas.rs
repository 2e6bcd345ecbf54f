//! What ptxas only mentions, behind nvcc or NVRTC, though it halves a kernel's speed.

use std::path::Path;

use crate::{Error, Result};

const SERIALIZED: &str = "wgmma.mma_async instructions are serialized due to ";

/// Words of each cause that ptxas gives, and its fix.
const FIXES: [(&str, &str); 4] = [
    ("call", "inline every call between a wgmma and its wait, and move `printf` and `assert` out"),
    (
        "register resources",
        "touch no accumulator between a wgmma and its wait; if none is, free registers with a \
         smaller tile, or lower `max_threads` or `min_blocks`",
    ),
    ("non wgmma", "touch no accumulator or operand register between a wgmma and its wait"),
    (
        "divergent",
        "issue each wgmma, and its fence and wait, outside branches that differ by thread",
    ),
];
const GENERAL_FIX: &str = "keep the order of fence, wgmma, commit and wait on every path";

/// Fails if the messages of a compiler that succeeded say that it serialized a wgmma.
pub fn check<'a>(
    compiler: &Path,
    messages: &str,
    mut flags: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let explain = |line: &str| {
        let (_, rest) = line.split_once(SERIALIZED)?;
        let (cause, function) = rest.rsplit_once(" in the function ").unwrap_or((rest, "a kernel"));
        let fix = FIXES.iter().find(|(words, _)| cause.contains(words));
        Some(format!(
            "error: the wgmma instructions of {} are serialized, which halves their speed, due to \
             {cause}\nhelp: {}\n",
            function.trim_end().replace('\'', "`"),
            fix.map_or(GENERAL_FIX, |(_, fix)| fix),
        ))
    };
    let messages: String = messages.lines().filter_map(explain).collect();
    // A build with the optimiser off is not meant to be fast.
    let is_unoptimised = |flag| matches!(flag, "-G" | "--device-debug" | "-Xptxas=-O0");
    if messages.is_empty() || flags.any(is_unoptimised) {
        return Ok(());
    }
    Err(Error::Rejected { compiler: compiler.display().to_string(), messages })
}
