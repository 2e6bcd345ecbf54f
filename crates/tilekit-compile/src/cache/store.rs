//! A folder of sealed entries that stays within a size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

/// An entry that nothing has used for this long is removed.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The start of the name of an entry that is being written, or whose writer was killed.
const DRAFT: &str = ".tilekit-draft";

pub struct Store(pub PathBuf);

impl Store {
    /// Also marks the entry as used.
    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        let path = self.path(key);
        let entry = fs::read(&path).ok()?;
        let (contents, seal) = entry.split_last_chunk()?;
        File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).ok();
        (*seal == seal_of(key, contents)).then(|| contents.into())
    }

    /// Another process sees the whole entry or none of it.
    pub fn write(&self, key: u128, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(DRAFT, &self.0)?;
        file.write_all(contents)?;
        file.write_all(&seal_of(key, contents))?;
        // By the clock that `read` uses, which is finer than the file system's.
        file.as_file().set_modified(SystemTime::now()).ok();
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Removes what is past its lifetime, and then the least recently used until the rest fits.
    pub fn prune(&self, max_bytes: u64) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries
            .filter(|entry| is_ours(Path::new(&entry.file_name())))
            .filter_map(|entry| {
                let file = entry.metadata().ok()?;
                Some((file.modified().ok()?, file.len(), entry.path()))
            })
            .collect();
        entries.sort();
        let mut bytes: u64 = entries.iter().map(|(_, len, _)| len).sum();
        for (used, len, path) in entries {
            if bytes > max_bytes || used.elapsed().is_ok_and(|idle| idle > LIFETIME) {
                fs::remove_file(path).ok();
                bytes -= len;
            }
        }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.0.join(format!("{key:032x}"))
    }
}

/// The user may have pointed the cache at a folder with images of their own.
fn is_ours(name: &Path) -> bool {
    let name = name.as_os_str().as_encoded_bytes();
    name.starts_with(DRAFT.as_bytes()) || name.len() == 32 && name.iter().all(u8::is_ascii_hexdigit)
}

fn seal_of(key: u128, contents: &[u8]) -> [u8; 16] {
    (xxh3_128(contents) ^ key).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_go_first_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store(folder.path().into());
        fs::write(folder.path().join("photo.png"), [0; 1000]).unwrap();
        for (key, days_idle) in [(1, 4), (2, 3), (3, 2), (4, 31)] {
            store.write(key, &[0; 84]).unwrap();
            let used = SystemTime::now() - Duration::from_hours(24 * days_idle);
            File::open(store.path(key)).unwrap().set_modified(used).unwrap();
        }
        let kept = || Vec::from_iter((1..=4).filter(|&key| store.path(key).exists()));
        store.prune(400);
        assert_eq!(kept(), [1, 2, 3]);
        store.read(1).unwrap();
        store.prune(299);
        assert_eq!(kept(), [1, 3]);
        store.prune(0);
        assert!(kept().is_empty() && folder.path().join("photo.png").exists());
    }
}
