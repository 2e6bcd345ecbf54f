//! The file of winners.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::document::Document;
use super::entry::Entry;
use crate::error::{Error, Result};

/// The entries that can be read; the rest is logged. A missing or empty file has none.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let document = load(path)?;
    document.damage.iter().for_each(|why| log::warn!("{} is damaged: {why}", path.display()));
    let entries = document.into_entries().into_iter().zip(1..).filter_map(|(entry, number)| {
        let warn = |why| log::warn!("{}: winner {number} is passed over: {why}", path.display());
        entry.map_err(warn).ok()
    });
    Ok(entries.collect())
}

fn load(path: &Path) -> Result<Document> {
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
    Document::parse(&bytes).map_err(failure)
}

/// Adds an entry to what the file holds now, whichever process wrote that.
pub fn add(path: &Path, entry: &Entry) -> Result<()> {
    let failure = |error: io::Error| Error::File { path: path.into(), problem: error.to_string() };
    let path = &target_of(path).map_err(failure)?;
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(failure)?;
    // The file itself is replaced, so it cannot hold the lock.
    let lock = File::open(folder).map_err(failure)?;
    lock.lock().map_err(failure)?;
    let (document, old) = (load(path)?, fs::metadata(path).ok());
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(failure(io::Error::other("it is read-only")));
    }
    if !document.damage.is_empty() {
        fs::copy(path, path.with_added_extension("damaged")).map_err(failure)?;
    }
    replace(path, folder, old, &document.with(entry)).map_err(failure)
}

/// A link stays a link, even if its file is yet to be made.
fn target_of(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), fs::read_link(path)) {
        (Err(error), Ok(next)) if error.kind() == io::ErrorKind::NotFound => {
            target_of(&path.with_file_name(next))
        }
        (found, _) => found.or_else(|_| std::path::absolute(path)),
    }
}

/// A reader sees the old file or the new one.
fn replace(path: &Path, folder: &Path, old: Option<Metadata>, text: &str) -> io::Result<()> {
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Some(old) = old {
        // Only root can keep another's ownership, and only a member the group.
        _ = fchown(&file, Some(old.uid()), None);
        _ = fchown(&file, None, Some(old.gid()));
        // Not at creation, where the umask would narrow them.
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
