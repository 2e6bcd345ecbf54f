use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Compiler, Error, Result, Workdir, depfile};

/// A translation unit, and the folders that it includes from.
#[derive(Debug, Clone, Default)]
pub struct Unit {
    /// The source.
    pub text: String,
    /// Folders under the plain names by which the source reaches them, as in
    /// `#include "device/scale.hpp"` or `#include <tilekit/tilekit.hpp>`.
    pub folders: Vec<(String, PathBuf)>,
    /// More `-I` and `-D` flags, which refer to `folders` by name.
    pub flags: Vec<OsString>,
}

/// What a compiler made of a [`Unit`].
#[derive(Debug)]
pub struct Product {
    /// The bytes to load.
    pub image: Vec<u8>,
    /// The headers that went into it, as the compiler named them; see [`Unit::locate`].
    pub headers: Vec<PathBuf>,
}

impl Unit {
    /// Compiles it in a fresh [`Workdir`], with no cache.
    pub fn compile(&self, compiler: &dyn Compiler) -> Result<Product> {
        let guard = tempfile::Builder::new().prefix("tilekit-").tempdir().map_err(|why| {
            Error::Setup(format!("cannot make a folder to compile in ({why}); check TMPDIR"))
        })?;
        let folder = guard.path().canonicalize()?;
        for (name, target) in &self.folders {
            std::os::unix::fs::symlink(std::path::absolute(target)?, folder.join(name))?;
        }
        fs::write(folder.join(Workdir::SOURCE), &self.text)?;
        let flags = ["-I.".into()].into_iter().chain(self.flags.iter().cloned()).collect();
        compiler.compile(&Workdir { path: folder.clone(), flags })?;
        let headers = depfile::prerequisites(&fs::read(folder.join(Workdir::DEPFILE))?);
        let headers = headers.into_iter().filter_map(|header| {
            let header = header.strip_prefix(&folder).unwrap_or(&header);
            let header = header.strip_prefix(".").unwrap_or(header);
            self.locate(header).is_some().then(|| header.into())
        });
        let headers = headers.collect();
        Ok(Product { image: fs::read(folder.join(Workdir::IMAGE))?, headers })
    }

    /// Where one of a product's headers really is. Files of the work folder itself are nowhere.
    pub fn locate(&self, header: &Path) -> Option<PathBuf> {
        if header.is_absolute() {
            return Some(header.into());
        }
        let within = |(name, target): &(String, PathBuf)| {
            header.strip_prefix(name).ok().map(|rest| target.join(rest))
        };
        self.folders.iter().find_map(within)
    }
}
