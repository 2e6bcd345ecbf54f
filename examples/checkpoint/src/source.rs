//! Where the files come from.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use hf_hub::{HFClientSync, HFError, split_id};
use serde_json::Value;
use tokenizers::Tokenizer;

/// A model's repository.
pub enum Source {
    /// Its name on the hub. Each file is downloaded when it is first needed, unless the hub's cache has it.
    Hub(String),
    /// A folder with the same files.
    Folder(PathBuf),
}

impl Source {
    /// A folder if there is one, and else a name on the hub.
    pub fn named(name: &Path) -> Self {
        match name.to_str().filter(|_| !name.exists()) {
            Some(id) => Self::Hub(id.into()),
            None => Self::Folder(name.into()),
        }
    }

    /// The path of a file, if the model has one of that name.
    pub fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.exists())),
            Self::Hub(id) => {
                let (owner, model) = split_id(id);
                let repository = HFClientSync::new()?.model(owner, model);
                let get = |cached| {
                    repository.download_file().filename(name).local_files_only(cached).send()
                };
                match get(false) {
                    // With no network, the client gives a cached file, but not the cache's note that there is none.
                    Err(_) if matches!(get(true), Err(HFError::EntryNotFound { .. })) => Ok(None),
                    Err(HFError::EntryNotFound { .. }) => Ok(None),
                    found => found.map(Some).with_context(|| format!("cannot get {name} of {id}")),
                }
            }
        }
    }

    /// The path of a file that it must have.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        self.find(name)?.with_context(|| match self {
            Self::Folder(folder) => format!("{} has no {name}", folder.display()),
            Self::Hub(id) => format!("{id} has no {name}"),
        })
    }

    /// A file of JSON, or null if there is none.
    pub fn json(&self, name: &str) -> Result<Value> {
        self.find(name)?.map_or(Ok(Value::Null), |path| parse(&path, |text| Ok(text.parse()?)))
    }

    /// That of `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        parse(&self.file("tokenizer.json")?, |text| text.parse().map_err(|why| anyhow!("{why}")))
    }
}

/// Reads a text file, which may start with a byte-order mark.
pub fn parse<V>(path: &Path, parser: impl FnOnce(&str) -> Result<V>) -> Result<V> {
    let read = || parser(fs::read_to_string(path)?.trim_start_matches('\u{feff}'));
    read().with_context(|| format!("cannot read {}", path.display()))
}
