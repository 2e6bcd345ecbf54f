//! The file of winners.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Choice;
use super::class::Key;
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::kernel::Variant;

const VERSION: u32 = 1;

/// One winner.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub key: Key,
    /// A digest of the images that the winner ran, in hexadecimal.
    pub code: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    block: Option<[u32; 3]>,
}

impl Entry {
    pub fn new(key: Key, code: u64, choice: Choice) -> Self {
        let (variant, block) = match choice {
            Choice::Default => (None, None),
            Choice::Variant(variant) => (Some(variant.name().into()), None),
            Choice::Block(block) => (None, Some(block.axes())),
        };
        Self { key, code: format!("{code:016x}"), variant, block }
    }

    /// `None` if the op no longer has the variant.
    pub fn choice(&self, variants: &[Variant]) -> Option<Choice> {
        match (&self.variant, self.block) {
            (Some(name), _) => {
                variants.iter().find(|it| it.name() == name).copied().map(Choice::Variant)
            }
            (None, Some([x, y, z])) => Some(Choice::Block(Dim3::xyz(x, y, z))),
            (None, None) => Some(Choice::Default),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    #[serde(default, rename = "winner")]
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

/// What is at a path.
pub enum Found {
    Entries(Vec<Entry>),
    Damaged(String),
}

/// A missing or empty file has no entries. One of a later version is an error.
pub fn read(path: &Path) -> Result<Found> {
    let failure = |problem| Error::File { path: path.into(), problem };
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(failure("is not a file".into()));
    }
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) => match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Vec::new(),
            _ => return Err(failure(error.to_string())),
        },
    };
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if text.is_empty() {
        return Ok(Found::Entries(Vec::new()));
    }
    if let Ok(Header { version }) = toml::from_slice(text)
        && version != VERSION
    {
        return Err(failure(format!(
            "it has format version {version}, and this tilekit reads {VERSION}; upgrade tilekit \
             or use another file"
        )));
    }
    Ok(match toml::from_slice::<Contents>(text) {
        Ok(contents) => Found::Entries(contents.entries),
        Err(error) => Found::Damaged(error.message().into()),
    })
}

/// Adds an entry to what the file holds now, whichever process wrote that.
pub fn add(path: &Path, entry: &Entry) -> Result<()> {
    let failure = |error: io::Error| Error::File { path: path.into(), problem: error.to_string() };
    // A link stays a link.
    let path = &fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failure)?;
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(failure)?;
    // The file itself is replaced, so it cannot hold the lock.
    let lock = File::open(folder).map_err(failure)?;
    lock.lock().map_err(failure)?;
    let mut entries = match read(path)? {
        Found::Entries(entries) => entries,
        Found::Damaged(_) => {
            fs::copy(path, path.with_added_extension("damaged")).map_err(failure)?;
            Vec::new()
        }
    };
    entries.retain(|other| other.key != entry.key);
    entries.push(entry.clone());
    replace(path, folder, &Contents { version: VERSION, entries }).map_err(failure)
}

/// A reader sees the old file or the new one.
fn replace(path: &Path, folder: &Path, contents: &Contents) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let old = fs::metadata(path).map(|found| found.permissions());
    let permissions = old.unwrap_or(fs::Permissions::from_mode(0o666));
    if permissions.readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(toml::to_string(contents).map_err(io::Error::other)?.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
