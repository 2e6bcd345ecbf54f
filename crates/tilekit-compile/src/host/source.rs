//! What the user's part of a preprocessed unit holds.

use std::path::Path;

use crate::includes::without_detours;

/// Its lines, but for those of the system's headers and of the files that `is_ours` names.
fn own_lines(expanded: &str, is_ours: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let mut in_library = false;
    expanded.lines().filter(move |line| {
        let marker = line.strip_prefix("# ").and_then(|at| at.split_once('"')?.1.rsplit_once('"'));
        if let Some((file, flags)) = marker {
            in_library =
                flags.contains('3') || is_ours(&without_detours(Path::new(file)).to_string_lossy());
        }
        marker.is_none() && !in_library
    })
}

fn has_word(text: &str, wanted: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|it| it == wanted)
}

/// Whether the word occurs above the platform's headers.
pub fn mentions(expanded: &str, wanted: &str) -> bool {
    let folders = ["tilekit/platform/", "tilekit/compat/"];
    let is_ours = |file: &str| folders.iter().any(|folder| file.contains(folder));
    own_lines(expanded, is_ours).any(|line| has_word(line, wanted))
}

/// Whether code outside the tile layer may come by a pointer that is not aligned for its type: by a
/// cast, whose type ends in `*` or `&`, by a union, or as a `__global__` function's parameter.
pub fn may_misalign(expanded: &str) -> bool {
    let is_ours = |file: &str| file.starts_with("tilekit/") && !file.contains("compat/");
    let code = Vec::from_iter(own_lines(expanded, is_ours)).join(" ");
    code.split(';').any(|statement| {
        let qualifiers = ["const", "volatile", "__restrict__", "__restrict", " ", "\t"];
        let bare = qualifiers.iter().fold(statement.to_owned(), |text, it| text.replace(it, ""));
        // `__global__` expands to an attribute, which an entry's descriptors have too.
        has_word(statement, "visibility") && !statement.contains("const ::tilekit::detail::")
            || ["reinterpret_cast", "union"].iter().any(|word| has_word(statement, word))
            || ["*)", "*>", "*,", "&)", "&>"].iter().any(|end| bare.contains(end))
            || bare.ends_with(['*', '&'])
            || has_word(statement, "typedef") && bare.contains(['*', '&'])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn volatile_counts_only_as_a_word_of_the_users() {
        let has = |expanded| mentions(expanded, "volatile");
        assert!(has("# 1 \"scan.hpp\" 1\nwhile (!*(volatile int*)flag);"));
        assert!(!has("# 1 \"scan.hpp\" 1\nint not_volatile;"));
        assert!(!has("# 1 \"/usr/include/stdio.h\" 1 3 4\nvolatile int x;"));
        assert!(!has("# 1 \"./tilekit/tile/../platform/scheduling.hpp\" 1\nasm volatile(\"\");"));
        assert!(has("# 1 \"./tilekit/platform/../../device/scan.hpp\" 1\nvolatile int x;"));
    }

    #[test]
    fn each_way_to_write_a_cast_is_seen_in_the_users_files() {
        let within = |file: &str, code: &str| may_misalign(&format!("# 1 \"{file}\" 1\n{code}"));
        for code in [
            "x = *(float4 *)p;",
            "x = *(float4 const*\n__restrict__)p;",
            "x = (const float4&)p[1];",
            "x = *static_cast<float4*>(p);",
            "x = *reinterpret_cast<P>(p);",
            "using P = float4* const;",
            "typedef float4* P;",
            "union { float* a; float4* b; } both;",
            "__attribute__((visibility(\"default\"))) void k(float4* p) {}",
        ] {
            for file in ["./device/a.hpp", "/home/tilekit/a.hpp", "./tilekit/compat/cub.hpp"] {
                assert!(within(file, code), "{code} in {file}");
            }
            assert!(!within("./tilekit/tile/line.hpp", code), "{code}");
        }
        let entry =
            "__attribute__((visibility(\"default\"))) const ::tilekit::detail::cpu::Entry k;";
        assert!(!within("unit.cpp", entry));
        assert!(!within("./device/a.hpp", "const float* p = &x[a * b]; f([&](auto& y) { *p; });"));
    }
}
