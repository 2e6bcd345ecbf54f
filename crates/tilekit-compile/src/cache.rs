//! Images on disk, found by the content of all that went into them.
//!
//! Which headers a unit reads is known only after compiling it, so there are two entries: the
//! compiler and source lead to the list of headers, and those with their contents to the image.
//!
//! A list cannot show a header that has appeared since. For plain source the first key therefore
//! covers its [`Includes`]. For any other it covers the preprocessor's output.

mod store;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;
use std::{env, fs};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::xxh3_128;

use self::store::Store;
use crate::includes::Includes;
use crate::{Compiler, Error, Product, Result, Unit};

const SIZE: &str = "TILEKIT_CACHE_SIZE";
const DEFAULT_BYTES: u64 = 1 << 30;

/// `TILEKIT_CACHE_DIR`, or else `tilekit` in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = env::var_os("TILEKIT_CACHE_DIR").filter(|folder| !folder.is_empty());
    let default = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("tilekit"));
    chosen.map(PathBuf::from).or_else(default)
}

/// The cache, for one batch of compiling: it reads each header once.
///
/// A missing, damaged or unwritable cache only costs time.
pub struct Cache {
    stores: Vec<Store>,
    max_bytes: u64,
    has_grown: AtomicBool,
    opened: SystemTime,
    digests: Mutex<HashMap<PathBuf, u128>>,
}

impl Cache {
    /// Looks for images in all of `folders`, and keeps new ones in the first that can be written.
    /// Fails if `TILEKIT_CACHE_SIZE` is not a size.
    pub fn open(folders: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        Ok(Self {
            stores: folders.into_iter().map(|folder| Store(folder.join("images"))).collect(),
            max_bytes: parse_size(&env::var_os(SIZE).unwrap_or_default().to_string_lossy())?,
            has_grown: false.into(),
            opened: SystemTime::now(),
            digests: Mutex::default(),
        })
    }

    /// Finds the product, or else compiles and stores it. `includes` are those of the unit's text.
    pub fn compile(
        &self,
        compiler: &dyn Compiler,
        unit: &Unit,
        includes: &Includes,
    ) -> Result<Product> {
        let settings = compiler.settings();
        let is_plain = !settings.is_steered
            && !includes.has_computed_names
            && (includes.foreign_names().next().is_none() || !compiler.has_system_headers());
        let (expansion, search_path) = match (!is_plain).then(|| unit.preprocess(compiler)) {
            None => (0, Vec::new()),
            Some(Some(answer)) => answer,
            Some(None) => return unit.compile(compiler),
        };
        let (version, identity) = (env!("CARGO_PKG_VERSION"), compiler.identity());
        let (arch, settings, Unit { text, flags, .. }) =
            (compiler.arch(), settings.identity(), unit);
        let stand_ins = crate::stand_ins::identity(compiler.stand_ins());
        let found: Vec<_> = includes.headers().map(|header| &header.name).collect();
        let key = format!(
            "{version}\0{arch}\0{identity}\0{settings}\0{flags:?}\0{found:?}\0{expansion}\0{stand_ins}\0{text}"
        );
        let source_key = xxh3_128(key.as_bytes());
        let product = match self.find(source_key, unit) {
            Some(product) => product,
            None => unit.compile(compiler).inspect(|new| _ = self.store(source_key, unit, new))?,
        };
        Ok(Product { search_path, ..product })
    }

    /// Whether anything has been stored since it was opened.
    pub fn has_grown(&self) -> bool {
        self.has_grown.load(Relaxed)
    }

    /// Removes entries that have not been used for a month, and more if the rest is too large.
    pub fn prune(&self) {
        self.stores.iter().for_each(|store| store.prune(self.max_bytes));
    }

    fn find(&self, source_key: u128, unit: &Unit) -> Option<Product> {
        self.stores.iter().find_map(|store| {
            let list = store.read(source_key)?;
            let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
            let headers: Vec<_> = names.map(|name| OsStr::from_bytes(name).into()).collect();
            let image = store.read(self.content_key(source_key, unit, &headers)?)?;
            Some(Product { image, headers, search_path: Vec::new() })
        })
    }

    fn store(&self, source_key: u128, unit: &Unit, product: &Product) -> Option<()> {
        let content_key = self.content_key(source_key, unit, &product.headers)?;
        // The compiler may have read another text of a header that was saved meanwhile.
        let meanwhile = self.opened..=SystemTime::now();
        let mut list = Vec::new();
        for header in &product.headers {
            if meanwhile.contains(&fs::metadata(unit.locate(header)?).ok()?.modified().ok()?) {
                return None;
            }
            list.extend(header.as_os_str().as_bytes());
            list.push(0);
        }
        self.has_grown.store(true, Relaxed);
        self.stores.iter().find_map(|store| {
            store.write(content_key, &product.image).ok()?;
            store.write(source_key, &list).ok()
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

fn parse_size(text: &str) -> Result<u64> {
    if text.is_empty() {
        return Ok(DEFAULT_BYTES);
    }
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| {
        Error::Setup(format!("{SIZE} is `{text}`, which is not a size; write such as 500M or 2G"))
    })
}
