//! Images on disk, found by the content of all that went into them.
//!
//! Which headers a unit reads is known only after compiling it, so there are two entries: the
//! compiler and source lead to the list of headers, and those with their contents to the image.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Compiler, Product, Result, Unit};

/// An entry that nothing has used for this long is removed.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// `TILEKIT_CACHE_DIR`, or else `tilekit` in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("TILEKIT_CACHE_DIR").filter(|folder| !folder.is_empty());
    let default = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("tilekit"));
    chosen.map(PathBuf::from).or_else(default)
}

/// The cache, for one batch of compiling: it reads each header once.
///
/// A missing, damaged or unwritable cache only costs time.
pub struct Cache {
    folders: Vec<PathBuf>,
    opened: SystemTime,
    digests: Mutex<HashMap<PathBuf, u128>>,
}

impl Cache {
    /// Looks for images in all of `folders`, and keeps new ones in the first that can be written.
    pub fn open(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let folders = folders.into_iter().map(|folder| folder.join("images")).collect();
        Self { folders, opened: SystemTime::now(), digests: Mutex::default() }
    }

    /// The stored product, if all that went into it is unchanged.
    pub fn find(&self, compiler: &dyn Compiler, unit: &Unit) -> Option<Product> {
        let source_key = source_key(compiler, unit);
        self.folders.iter().find_map(|folder| {
            let list = read_entry(folder, source_key)?;
            let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
            let headers: Vec<_> = names.map(|name| OsStr::from_bytes(name).into()).collect();
            let image = read_entry(folder, self.content_key(source_key, unit, &headers)?)?;
            Some(Product { image, headers })
        })
    }

    /// Finds the product, or else compiles and stores it.
    pub fn compile(&self, compiler: &dyn Compiler, unit: &Unit) -> Result<Product> {
        if let Some(product) = self.find(compiler, unit) {
            return Ok(product);
        }
        let product = unit.compile(compiler)?;
        self.store(source_key(compiler, unit), unit, &product);
        Ok(product)
    }

    /// Removes the entries that have not been used for a month.
    pub fn prune(&self) {
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
        // The user may have pointed the cache at a folder with images of their own.
        let is_entry = |name: &[u8]| name.len() == 32 && name.iter().all(u8::is_ascii_hexdigit);
        for path in entries.filter(|e| is_entry(e.file_name().as_bytes())).map(|e| e.path()) {
            if modified(&path).is_some_and(|used| used + LIFETIME < self.opened) {
                fs::remove_file(path).ok();
            }
        }
    }

    fn store(&self, source_key: u128, unit: &Unit, product: &Product) -> Option<()> {
        let content_key = self.content_key(source_key, unit, &product.headers)?;
        // The compiler may have read another text of a header that was saved meanwhile.
        let meanwhile = self.opened..=SystemTime::now();
        let mut list = Vec::new();
        for header in &product.headers {
            if meanwhile.contains(&modified(&unit.locate(header)?)?) {
                return None;
            }
            list.extend(header.as_os_str().as_bytes());
            list.push(0);
        }
        self.folders.iter().find_map(|folder| {
            write_entry(folder, content_key, &product.image).ok()?;
            write_entry(folder, source_key, &list).ok()
        })
    }

    fn content_key(&self, source_key: u128, unit: &Unit, headers: &[PathBuf]) -> Option<u128> {
        let mut all = source_key.to_le_bytes().to_vec();
        for header in headers {
            all.extend(header.as_os_str().as_bytes());
            all.extend(self.digest(unit.locate(header)?)?.to_le_bytes());
        }
        Some(xxh3_128(&all))
    }

    fn digest(&self, path: PathBuf) -> Option<u128> {
        let mut digests = self.digests.lock().ok()?;
        if let Some(&digest) = digests.get(&path) {
            return Some(digest);
        }
        let digest = xxh3_128(&fs::read(&path).ok()?);
        digests.insert(path, digest);
        Some(digest)
    }
}

fn source_key(compiler: &dyn Compiler, unit: &Unit) -> u128 {
    let (version, identity) = (env!("CARGO_PKG_VERSION"), compiler.identity());
    let (arch, Unit { text, flags, .. }) = (compiler.arch(), unit);
    xxh3_128(format!("{version}\0{arch}\0{identity}\0{flags:?}\0{text}").as_bytes())
}

fn entry_path(folder: &Path, key: u128) -> PathBuf {
    folder.join(format!("{key:032x}"))
}

fn seal_of(key: u128, contents: &[u8]) -> [u8; 16] {
    (xxh3_128(contents) ^ key).to_le_bytes()
}

/// Also marks the entry as used.
fn read_entry(folder: &Path, key: u128) -> Option<Vec<u8>> {
    let path = entry_path(folder, key);
    let entry = fs::read(&path).ok()?;
    let (contents, seal) = entry.split_last_chunk()?;
    File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).ok();
    (*seal == seal_of(key, contents)).then(|| contents.into())
}

/// Another process sees the whole entry or none of it.
fn write_entry(folder: &Path, key: u128, contents: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.write_all(&seal_of(key, contents))?;
    file.persist(entry_path(folder, key))?;
    Ok(())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
