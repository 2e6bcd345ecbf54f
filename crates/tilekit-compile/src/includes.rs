//! The headers that a source may read, found without a compiler.
//!
//! Run-time compilers list no headers, and a build must embed those of compilers that it never ran.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

/// The C library's headers that device code includes.
pub const C_HEADERS: &[&str] =
    &["assert.h", "float.h", "limits.h", "math.h", "stddef.h", "stdint.h", "stdio.h"];

/// How the names of other headers start that come with tilekit or with a compiler.
const BUNDLED: &[&str] = &["tilekit/", "cuda_", "cuda/", "hip/", "cooperative_groups"];

/// Every file that some `#include` or `__has_include` names, whatever the `#if`s say.
#[derive(Debug, Default)]
pub struct Includes {
    /// By their names with each `..` resolved, and by where they are: a `..` may follow a link.
    headers: BTreeMap<(PathBuf, PathBuf), Header>,
    /// The names that no folder has.
    unfound: BTreeSet<String>,
    /// The places on disk where a header was sought in vain.
    pub vacancies: BTreeSet<PathBuf>,
    /// Whether a header's name comes from a macro, so that files may be missing here.
    pub has_computed_names: bool,
}

/// One file, as it was when it was found.
#[derive(Debug)]
pub struct Header {
    /// As a compiler would reach it.
    pub name: PathBuf,
    /// Its bytes.
    pub contents: Vec<u8>,
}

impl Includes {
    /// Follows `text` through `folders`. `locate` says where a name is on disk, or `None` to leave it.
    pub fn of(text: &str, folders: &[PathBuf], locate: impl Fn(&Path) -> Option<PathBuf>) -> Self {
        let mut includes = Self::default();
        let mut pending = vec![(None, Names::in_text(text))];
        while let Some((beside, names)) = pending.pop() {
            includes.has_computed_names |= names.has_computed;
            for written in names.written {
                let mut is_found = false;
                for name in beside.iter().chain(folders).map(|folder| folder.join(&written)) {
                    let Some(path) = locate(&name) else { continue };
                    let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
                        includes.vacancies.insert(path);
                        continue;
                    };
                    is_found = true;
                    if let Entry::Vacant(entry) =
                        includes.headers.entry((without_detours(&name), real))
                        && let Ok(contents) = fs::read(path)
                    {
                        let names = Names::in_text(&String::from_utf8_lossy(&contents));
                        pending.push((name.parent().map(PathBuf::from), names));
                        entry.insert(Header { name, contents });
                    }
                }
                includes.unfound.extend((!is_found).then_some(written));
            }
        }
        includes
    }

    /// The files, in a fixed order.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        self.headers.values()
    }

    /// The names that only a search of the system's folders could settle.
    pub(crate) fn foreign_names(&self) -> impl Iterator<Item = &String> {
        self.unfound.iter().filter(|name| {
            // C++'s own have no extension.
            name.contains('.')
                && !crate::stand_ins::is_known(name)
                && !BUNDLED.iter().any(|start| name.starts_with(start))
        })
    }

    /// Takes a file that is not on disk as found.
    pub fn provide(&mut self, name: &str) {
        self.unfound.remove(name);
    }
}

/// The headers that one text names.
#[derive(Debug, Default)]
pub struct Names {
    /// As they stand between their quotes or angle brackets.
    pub written: Vec<String>,
    /// Whether it may name others, in a way that takes a preprocessor to follow.
    pub has_computed: bool,
}

impl Names {
    /// Reads the text, comments and all.
    pub fn in_text(text: &str) -> Self {
        let text = text.replace("\\\r\n", "").replace("\\\n", "");
        let mut names = Self::default();
        let words = ["include", "import", "embed"].into_iter();
        for (at, word) in words.flat_map(|word| text.match_indices(word)) {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let start = before.rsplit('\n').next().unwrap_or(before).trim_end();
            let after = after.trim_start_matches("_next").trim_start_matches([' ', '\t']);
            let is_query = before.ends_with("__has_") && after.starts_with('(');
            if !is_query && !["#", "%:", "*/"].iter().any(|sign| start.ends_with(sign)) {
                continue;
            }
            let line =
                after.trim_start_matches([' ', '\t', '(']).lines().next().unwrap_or_default();
            match line.strip_prefix(['"', '<']).and_then(|rest| rest.split(['"', '>']).next()) {
                Some(name) => names.written.push(name.into()),
                None => names.has_computed |= !start.contains("//"),
            }
        }
        names
    }
}

/// Covers each name and its contents, and is the same in every build.
pub fn digest<'a>(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> u64 {
    let mut hasher = Xxh3::new();
    for (name, contents) in files {
        for part in [name.as_os_str().as_encoded_bytes(), contents] {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
    }
    hasher.digest()
}

/// The name with each `.` and `..` resolved, by its text alone.
pub fn without_detours(name: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in name.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_branch_is_followed_and_a_cycle_ends() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("a b")).unwrap();
        for (name, text) in [
            ("a b/one.h", "#if 0\r\n#  include \"../two.h\"\r\n#endif // #include nothing"),
            ("two.h", "#include <a b/one.h>\n#if __has_include(<three.h>) || __has_include(<no>)"),
            ("three.h", ""),
            ("unused.h", "#include NAME"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let scan = |text| Includes::of(text, &["".into()], |name| Some(folder.path().join(name)));
        let found = scan("#include \"a b/one.h\"");
        let names = found.headers.keys().map(|(name, _)| name);
        assert!(names.eq(["a b/one.h", "three.h", "two.h"].map(Path::new)));
        assert!(found.vacancies.contains(&folder.path().join("no")));
        assert!(!found.has_computed_names && scan("#include <unused.h>").has_computed_names);
    }

    #[test]
    fn a_directive_is_read_or_doubted_however_it_is_written() {
        for text in ["#inc\\\nlude \\\r\n <a.h>", "# /* why */ include \"a.h\"", "#import <a.h>"] {
            assert_eq!(Names::in_text(text).written, ["a.h"], "{text}");
        }
        for text in ["#if __has_include(NAME)", "/* why */ #include NAME"] {
            assert!(Names::in_text(text).has_computed, "{text}");
        }
        assert!(!Names::in_text("#if defined(__has_include)\n// #include them").has_computed);
    }
}
