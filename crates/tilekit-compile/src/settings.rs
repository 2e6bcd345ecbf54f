//! What the user's flags and environment add to a compiler, made to hold in a work folder.

mod flags;
mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::paths::in_build_script;
pub use self::paths::{anchored, in_users_folder, users_folder};
use crate::{Error, Result};

/// The lists of folders in which g++ and clang seek headers, or their own parts.
pub const SEARCH_PATHS: [&str; 5] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"];

/// Edits clang's command line.
pub const CLANG_OVERRIDES: &str = "CCC_OVERRIDE_OPTIONS";

/// A file up to this size is told from another by its contents, and a larger one by its time.
const SMALL_FILE: u64 = 64 << 10;

/// The programs, files and variables that a compiler's settings name.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Whether only the compiler can tell which headers it will read, or for which processor.
    pub is_steered: bool,
    /// Whether the settings would mean something else in another folder.
    pub has_relative_paths: bool,
    /// Each with its stamp. One that is not there has an empty stamp.
    files: BTreeMap<PathBuf, String>,
    /// The values that the compiler is given.
    pub(crate) variables: BTreeMap<&'static str, OsString>,
    /// The user's folders, by their names in the work folder.
    pub(crate) links: BTreeMap<&'static str, PathBuf>,
    uses_links: bool,
}

impl Settings {
    /// For nvcc and hipcc, which pass flags through a shell. A relative path then goes by a link,
    /// and not by the name of the user's folder.
    pub fn through_shell() -> Self {
        Self { uses_links: true, ..Self::default() }
    }

    /// The files whose change, or coming, may change an image.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Notes a file that goes into every image.
    pub fn file(&mut self, path: &Path) {
        self.files.entry(path.into()).or_insert_with(|| file_identity(path));
    }

    /// Notes a program, and gives a name for it that holds in any folder.
    pub fn program(&mut self, name: &Path) -> PathBuf {
        let is_path = name.as_os_str().as_encoded_bytes().contains(&b'/');
        self.has_relative_paths |= is_path && name.is_relative();
        let name = if is_path { anchored(name) } else { name.into() };
        for found in which::which_all(&name).into_iter().flatten() {
            if !self.files.contains_key(&found) {
                self.file(&found);
                self.look_into_script(&found);
            }
            // ccache takes a compiler's name, and runs the next of that name.
            if !found.canonicalize().is_ok_and(|real| real.ends_with("ccache")) {
                break;
            }
        }
        name
    }

    /// A wrapper names the real compiler, and may add flags of its own.
    fn look_into_script(&mut self, program: &Path) {
        let Some(script) = small_file(program).filter(|text| text.starts_with(b"#!")) else {
            return;
        };
        let script = String::from_utf8_lossy(&script);
        let words = script.split(|letter: char| letter.is_whitespace() || "\"';".contains(letter));
        for word in words.collect::<BTreeSet<_>>() {
            if ["-I/", "-I$", "-include", "-isystem", "-iquote"].iter().any(|f| word.starts_with(f))
                || word.ends_with("=native")
            {
                self.is_steered = true;
            } else if (word.contains("++") || word.ends_with("nvcc"))
                && (word.starts_with('/') || !word.contains('/'))
            {
                self.program(Path::new(word));
            }
        }
    }

    /// Notes the variables that steer g++ and clang, whoever runs them.
    pub fn driver_variables(&mut self) {
        self.steering_variable(CLANG_OVERRIDES);
        for name in SEARCH_PATHS {
            self.is_steered |= self.folders_variable(name);
        }
    }

    /// Notes a variable that lists folders, and says whether it is set.
    pub fn folders_variable(&mut self, name: &'static str) -> bool {
        let Some(list) = env::var_os(name).filter(|list| !list.is_empty()) else { return false };
        let folders: Vec<_> = env::split_paths(&list).collect();
        self.has_relative_paths |= folders.iter().any(|folder| folder.is_relative());
        let anchored = env::join_paths(folders.iter().map(|folder| anchored(folder)));
        self.variables.insert(name, anchored.unwrap_or(list));
        true
    }

    /// Notes a variable whose meaning only the compiler knows.
    pub fn steering_variable(&mut self, name: &'static str) {
        if let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) {
            self.is_steered = true;
            self.variables.insert(name, value);
        }
    }

    /// Notes a variable that names a program.
    pub fn program_variable(&mut self, name: &'static str) {
        if let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) {
            let program = self.host_compiler(&value.to_string_lossy());
            self.variables.insert(name, program.into());
        }
    }

    /// Notes a variable from which the compiler reads flags. If they would not hold in a work
    /// folder, the compiler gets it empty, and these flags must go on its command line.
    pub fn flags_variable(&mut self, name: &'static str) -> Result<Vec<String>> {
        let Some(value) = env::var_os(name) else { return Ok(Vec::new()) };
        let written = shlex::split(&value.to_string_lossy())
            .ok_or_else(|| Error::Setup(format!("{name} has an unclosed quote")))?;
        let flags = self.flags(written.clone())?;
        let (value, flags) = if flags == written { (value, vec![]) } else { ("".into(), flags) };
        self.variables.insert(name, value);
        Ok(flags)
    }

    /// Their part of a cache's key.
    pub(crate) fn identity(&self) -> String {
        format!("{:?} {:?} {:?}", Vec::from_iter(self.files.values()), self.variables, self.links)
    }
}

/// Tells one release of a compiler from another without starting it, which takes longer than
/// loading a cached kernel does.
pub fn file_identity(path: &Path) -> String {
    let (Ok(real), Ok(file)) = (path.canonicalize(), fs::metadata(path)) else {
        return String::new();
    };
    match small_file(path) {
        Some(contents) => format!("{real:?} {:x}", xxh3_64(&contents)),
        None => format!("{real:?} {} {}.{}", file.len(), file.mtime(), file.mtime_nsec()),
    }
}

fn small_file(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= SMALL_FILE)?;
    fs::read(path).ok()
}
