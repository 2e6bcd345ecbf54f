//! A rough reading of a kernel's header, for the twins that it might need.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(Default)]
struct Header {
    /// The quoted names.
    included: Vec<String>,
    words: HashSet<String>,
    defined: HashSet<String>,
}

impl Header {
    fn read(path: &Path) -> Self {
        let (mut header, text) = (Self::default(), fs::read(path).unwrap_or_default());
        for line in String::from_utf8_lossy(&text).lines() {
            if let Some((_, included)) = line.split_once("include")
                && let Some(name) = included.trim_start().strip_prefix('"')
                && let Some((name, _)) = name.split_once('"')
            {
                header.included.push(name.into());
            }
            let code = line.split("//").next().unwrap_or(line);
            let words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let mut previous = "";
            for word in words.filter(|word| !word.is_empty()) {
                let defines = ["struct", "class", "enum", "union", "using"].contains(&previous);
                if defines { &mut header.defined } else { &mut header.words }.insert(word.into());
                previous = word;
            }
        }
        header
    }
}

/// Reads each file once, however many kernels include it.
#[derive(Default)]
pub struct Reader(RefCell<HashMap<PathBuf, Rc<Header>>>);

impl Reader {
    /// These headers and those that they include by quoted names, whatever the `#if`s say.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = PathBuf>) -> Headers {
        let (mut reached, mut pending) = (HashMap::new(), Vec::from_iter(roots));
        while let Some(path) = pending.pop() {
            let Ok(real) = path.canonicalize() else { continue };
            reached.entry(real).or_insert_with_key(|real: &PathBuf| {
                let mut known = self.0.borrow_mut();
                let header = known.entry(real.clone()).or_insert_with(|| Header::read(real).into());
                pending.extend(header.included.iter().map(|name| path.with_file_name(name)));
                header.clone()
            });
        }
        Headers(reached)
    }
}

/// Some headers, by their canonical paths.
pub struct Headers(HashMap<PathBuf, Rc<Header>>);

impl Headers {
    pub fn include(&self, canonical: &Path) -> bool {
        self.0.contains_key(canonical)
    }

    /// Whether they use a name that they do not define.
    pub fn need(&self, name: &str) -> bool {
        self.0.values().any(|it| it.words.contains(name))
            && !self.0.values().any(|it| it.defined.contains(name))
    }
}
