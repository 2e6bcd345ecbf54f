//! The headers that a source may read, found without a compiler.
//!
//! Run-time compilers list no headers, and a build must embed those of compilers that it never ran.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

/// Every file that some `#include` or `__has_include` names, whatever the `#if`s say.
#[derive(Debug, Default)]
pub struct Includes {
    /// By their names with each `..` resolved.
    headers: BTreeMap<PathBuf, Header>,
    /// Whether an `#include` takes its name from a macro, so that files may be missing here.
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
        let mut pending = includes.named_by(text, None, folders);
        while let Some(name) = pending.pop() {
            let key = without_detours(&name);
            if !includes.headers.contains_key(&key)
                && let Some(path) = locate(&name).filter(|path| path.is_file())
                && let Ok(contents) = fs::read(path)
            {
                let text = String::from_utf8_lossy(&contents);
                pending.extend(includes.named_by(&text, name.parent(), folders));
                includes.headers.insert(key, Header { name, contents });
            }
        }
        includes
    }

    /// The files, in a fixed order.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        self.headers.values()
    }

    /// Every place where a file that `text` names could be.
    fn named_by(&mut self, text: &str, beside: Option<&Path>, folders: &[PathBuf]) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for (at, word) in text.match_indices("include") {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let is_directive = before.trim_end_matches([' ', '\t']).ends_with('#');
            if !is_directive && !before.ends_with("__has_") {
                continue;
            }
            let operand = after.trim_start_matches("_next").trim_start_matches([' ', '\t', '(']);
            let line = operand.lines().next().unwrap_or_default();
            if let Some(quoted) = line.strip_prefix(['"', '<']) {
                let name = quoted.split(['"', '>']).next().unwrap_or(quoted);
                let folders = beside.into_iter().chain(folders.iter().map(PathBuf::as_path));
                places.extend(folders.map(|folder| folder.join(name)));
            } else {
                let start = before.rsplit('\n').next().unwrap_or(before);
                self.has_computed_names |= start.trim_start_matches('\u{feff}').trim() == "#";
            }
        }
        places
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
        assert!(found.headers.keys().eq(["a b/one.h", "three.h", "two.h"].map(Path::new)));
        assert!(!found.has_computed_names && scan("#include <unused.h>").has_computed_names);
    }
}
