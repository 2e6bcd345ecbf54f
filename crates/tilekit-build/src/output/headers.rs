//! A rough reading of a kernel's header, for the twins that it might need.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A header and those that it includes by quoted names, whatever the `#if`s say.
#[derive(Default)]
pub struct Headers {
    files: BTreeSet<PathBuf>,
    words: BTreeSet<String>,
    defined: BTreeSet<String>,
}

impl Headers {
    pub fn read(&mut self, header: &Path) {
        let Ok(real) = header.canonicalize() else { return };
        if !self.files.insert(real) {
            return;
        }
        let text = fs::read(header).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines() {
            if let Some((_, included)) = line.split_once("include")
                && let Some(name) = included.trim_start().strip_prefix('"')
                && let Some((name, _)) = name.split_once('"')
            {
                self.read(&header.with_file_name(name));
            }
            let code = line.split("//").next().unwrap_or(line);
            let words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let mut previous = "";
            for word in words.filter(|word| !word.is_empty()) {
                let defines = ["struct", "class", "enum", "union", "using"].contains(&previous);
                if defines { &mut self.defined } else { &mut self.words }.insert(word.into());
                previous = word;
            }
        }
    }

    pub fn include(&self, header: &Path) -> bool {
        header.canonicalize().is_ok_and(|real| self.files.contains(&real))
    }

    /// Whether they use a name that they do not define.
    pub fn need(&self, name: &str) -> bool {
        self.words.contains(name) && !self.defined.contains(name)
    }
}
