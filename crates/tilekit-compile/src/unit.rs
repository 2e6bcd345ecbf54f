use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Compiler, Error, Result, Workdir, advice, depfile, stand_ins};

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
    /// The folders in which the compiler seeks headers, if the cache had to ask it.
    pub search_path: Vec<PathBuf>,
}

impl Unit {
    /// Compiles it in a fresh [`Workdir`], with no cache.
    pub fn compile(&self, compiler: &dyn Compiler) -> Result<Product> {
        let (_guard, mut work) = self.stage(compiler)?;
        let mut outcome = compiler.compile(&work);
        // CUDA files often have a `bf16` of their own. Only the compiler can tell.
        if let Err(Error::Rejected { messages, .. }) = &outcome
            && messages.contains("global_names.hpp")
        {
            work.flags.push("-DTILEKIT_DETAIL_NO_GLOBAL_NAMES".into());
            outcome = compiler.compile(&work);
        }
        outcome.map_err(|error| match error {
            Error::Rejected { compiler: name, messages } => Error::Rejected {
                compiler: name,
                messages: advice::added_to(messages, compiler.arch()),
            },
            other => other,
        })?;
        let headers = depfile::prerequisites(&fs::read(work.path.join(Workdir::DEPFILE))?);
        let headers =
            headers.iter().filter_map(|header| self.lasting_name(&work, header)).collect();
        let image = fs::read(work.path.join(Workdir::IMAGE))?;
        Ok(Product { image, headers, search_path: Vec::new() })
    }

    /// A digest of the preprocessed text and of the compiler's flags as it expands them, and its
    /// search path. Where that fails, compiling tells why.
    pub(crate) fn preprocess(&self, compiler: &dyn Compiler) -> Option<(u128, Vec<PathBuf>)> {
        const EXPANDED: &str = "unit.ii";
        let (_guard, work) = self.stage(compiler).ok()?;
        let mut command = compiler.preprocessor(&work)?;
        command.args(&work.flags).args([Workdir::SOURCE, "-o", EXPANDED]).env("LC_ALL", "C");
        let messages = work.messages_of(&mut command).ok()?;
        let mut all = fs::read(work.path.join(EXPANDED)).ok()?;
        all.extend(messages.replace(&*work.path.to_string_lossy(), ".").bytes());
        let folders = search_path(&messages).filter_map(|folder| self.lasting_name(&work, folder));
        Some((xxh3_128(&all), folders.collect()))
    }

    fn stage(&self, compiler: &dyn Compiler) -> Result<(TempDir, Workdir)> {
        let guard = tempfile::Builder::new().prefix("tilekit-").tempdir().map_err(|why| {
            Error::Setup(format!("cannot make a folder to compile in ({why}); check TMPDIR"))
        })?;
        let (path, settings) = (guard.path().canonicalize()?, compiler.settings());
        let links = settings.links.iter().map(|(name, target)| (*name, target));
        for (name, target) in self.folders.iter().map(|(name, to)| (&**name, to)).chain(links) {
            std::os::unix::fs::symlink(std::path::absolute(target)?, path.join(name))?;
        }
        fs::write(path.join(Workdir::SOURCE), &self.text)?;
        stand_ins::write(&path.join(stand_ins::FOLDER), compiler.stand_ins())?;
        let last = format!("-I{}", stand_ins::FOLDER).into();
        let flags = [&["-I.".into()], &self.flags[..], &[last]].concat();
        Ok((guard, Workdir { path, flags, settings }))
    }

    /// A name that [`locate`](Self::locate) knows, for a path that a compiler gave.
    fn lasting_name(&self, work: &Workdir, path: &Path) -> Option<PathBuf> {
        let path = path.strip_prefix(&work.path).unwrap_or(path);
        let path = path.strip_prefix(".").unwrap_or(path);
        let mut links = work.settings.links.iter();
        let linked = links.find_map(|(link, to)| Some(to.join(path.strip_prefix(link).ok()?)));
        linked.or_else(|| self.locate(path).map(|_| path.into()))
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

/// The folders that `-v` lists, with those that are not there yet.
fn search_path(messages: &str) -> impl Iterator<Item = &Path> {
    let listed = messages.lines().skip_while(|line| !line.ends_with("search starts here:"));
    let listed = listed.take_while(|line| *line != "End of search list.");
    let absent = messages.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    listed.filter_map(|line| line.strip_prefix(' ')).chain(absent).map(Path::new)
}
